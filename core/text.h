/* Formats sizes and times for people, and prints memshim's messages on stderr. The library runs
 * inside another program and prints names that come from that program. So printing must not raise a
 * signal, change errno or send control characters to the terminal. */
#ifndef MEMSHIM_CORE_TEXT_H
#define MEMSHIM_CORE_TEXT_H

#include "core/base.h"

#include <sys/types.h>

/* A short string that is returned by value, so that the caller needs no buffer. */
struct size_text {
    char text[24];
};

/* Formats a size, such as "1.5 GiB". The temporary in `text_size(bytes).text` is valid only until
 * the end of the enclosing full expression. */
struct size_text text_size(uint64_t bytes);

/* Formats a duration, such as "12.5 ms" or "1.25 s". Use the result as with text_size. */
struct size_text text_time(double nanoseconds);

/* Decodes the UTF-8 character at `text` into `code`. Returns its length in bytes, or 0 if the bytes
 * are not valid UTF-8. */
int text_character(const char *text, uint32_t *code);
/* Overwrites with '?' every byte of invalid UTF-8, and of characters that control a terminal, break
 * a line or change the direction of text. */
void text_make_harmless(char *text);

/* Works like write(2), but a closed pipe or an exceeded file size limit only makes the call fail,
 * and does not deliver SIGPIPE or SIGXFSZ. */
ssize_t text_write(int fd, const void *text, size_t length);
/* Writes "memshim: " and the formatted message to stderr as one line. The line is cut to fit a
 * buffer of 1024 bytes, and is cleaned by text_make_harmless. errno is preserved. */
__attribute__((format(printf, 1, 2))) void text_say(const char *format, ...);

#endif
