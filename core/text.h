/* Lines for people, on stderr. */
#ifndef MEMSHIM_CORE_TEXT_H
#define MEMSHIM_CORE_TEXT_H

#include "core/base.h"

struct size_text {
    char text[24];
};

/* "1.5 GiB". Use it as `text_size(bytes).text` within one expression. */
struct size_text text_size(uint64_t bytes);

/* Writes "memshim: ..." as one line, with control characters made harmless. Keeps errno. */
__attribute__((format(printf, 1, 2))) void text_say(const char *format, ...);

#endif
