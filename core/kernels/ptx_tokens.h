/* The tokenizer for ptx_read.c. It splits PTX text into words, numbers, strings and single
 * punctuation characters, and skips comments. To start, set `at` and `end` and call
 * tokens_advance. */
#ifndef MEMSHIM_CORE_KERNELS_PTX_TOKENS_H
#define MEMSHIM_CORE_KERNELS_PTX_TOKENS_H

#include "core/kernels/elf.h"

struct tokens {
    const char *at, *end; /* the text that has not been read yet */
    struct bytes token;   /* the current token; empty at the end of the text */
};

void tokens_advance(struct tokens *tokens);
/* Skips the rest of the current line, and reads the next token. */
void tokens_skip_line(struct tokens *tokens);
/* Returns whether the current token is `text`. */
bool tokens_are_at(const struct tokens *tokens, const char *text);
/* If the current token is `text`, advances and returns true. Otherwise returns false. */
bool tokens_take(struct tokens *tokens, const char *text);
/* Returns whether the current token is an identifier or an opcode. */
bool tokens_are_at_name(const struct tokens *tokens);

#endif
