/* Cuts PTX text into words, numbers, strings and single marks, and leaves out comments. */
#ifndef MEMSHIM_CORE_KERNELS_PTX_TOKENS_H
#define MEMSHIM_CORE_KERNELS_PTX_TOKENS_H

#include "core/kernels/elf.h"

struct tokens {
    const char *at, *end;
    struct bytes token; /* the current one; empty at the end */
};

void tokens_advance(struct tokens *tokens);
/* Advances past the rest of the line. */
void tokens_skip_line(struct tokens *tokens);
bool tokens_are_at(const struct tokens *tokens, const char *text);
/* Advances if it is at the text. */
bool tokens_take(struct tokens *tokens, const char *text);
bool tokens_are_at_name(const struct tokens *tokens);

#endif
