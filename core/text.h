/* Lines for people, on stderr. */
#ifndef MEMSHIM_CORE_TEXT_H
#define MEMSHIM_CORE_TEXT_H

#include "core/base.h"

#include <sys/types.h>

struct size_text {
    char text[24];
};

/* "1.5 GiB". Use it as `text_size(bytes).text` within one expression. */
struct size_text text_size(uint64_t bytes);

/* "12.5 ms", likewise. */
struct size_text text_time(double nanoseconds);

/* The length of the UTF-8 character here, or 0 if the bytes are not one. */
int text_character(const char *text, uint32_t *code);
/* Puts a ? for each byte that is not text, or that would steer a terminal. */
void text_make_harmless(char *text);

/* write(2), except that a closed pipe or a limit on file sizes is only an error, and no signal. */
ssize_t text_write(int fd, const void *text, size_t length);
/* Writes "memshim: ..." as one line, with control characters made harmless. Keeps errno. */
__attribute__((format(printf, 1, 2))) void text_say(const char *format, ...);

#endif
