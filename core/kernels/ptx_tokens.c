#include "core/kernels/ptx_tokens.h"

#include <string.h>

static bool is_letter(char letter) {
    return ((letter | 0x20) >= 'a' && (letter | 0x20) <= 'z') || letter == '_' || letter == '$' ||
           letter == '%';
}

static bool is_in_word(char letter) {
    return is_letter(letter) || (letter >= '0' && letter <= '9') || letter == '.';
}

static bool starts(const struct tokens *tokens, const char pair[2]) {
    return tokens->end - tokens->at >= 2 && tokens->at[0] == pair[0] && tokens->at[1] == pair[1];
}

static void find_line_end(struct tokens *tokens) {
    while (tokens->at < tokens->end && *tokens->at != '\n' && *tokens->at != '\0') {
        tokens->at++;
    }
}

static void skip_blanks(struct tokens *tokens) {
    while (tokens->at < tokens->end) {
        if (starts(tokens, "//")) {
            find_line_end(tokens);
        } else if (starts(tokens, "/*")) {
            const char *close =
                memmem(tokens->at + 2, (size_t)(tokens->end - tokens->at - 2), "*/", 2);
            tokens->at = close != NULL ? close + 2 : tokens->end;
        } else if ((unsigned char)*tokens->at <= ' ') {
            tokens->at++;
        } else {
            return;
        }
    }
}

/* A double colon is part of a word, as in ld.global.L1::evict_last. */
void tokens_advance(struct tokens *tokens) {
    skip_blanks(tokens);
    const char *start = tokens->at;
    if (start < tokens->end && *start == '"') {
        const char *close = memchr(start + 1, '"', (size_t)(tokens->end - start - 1));
        tokens->at = close != NULL ? close + 1 : tokens->end;
    } else if (start < tokens->end && !is_in_word(*start)) {
        tokens->at++;
    } else {
        while (tokens->at < tokens->end && (is_in_word(*tokens->at) || starts(tokens, "::"))) {
            tokens->at += *tokens->at == ':' ? 2 : 1;
        }
    }
    tokens->token = (struct bytes){start, (size_t)(tokens->at - start)};
}

void tokens_skip_line(struct tokens *tokens) {
    find_line_end(tokens);
    tokens_advance(tokens);
}

bool tokens_are_at(const struct tokens *tokens, const char *text) {
    return tokens->token.size == strlen(text) &&
           memcmp(tokens->token.start, text, tokens->token.size) == 0;
}

bool tokens_take(struct tokens *tokens, const char *text) {
    bool is_there = tokens_are_at(tokens, text);
    if (is_there) {
        tokens_advance(tokens);
    }
    return is_there;
}

bool tokens_are_at_name(const struct tokens *tokens) {
    return tokens->token.size > 0 && is_letter(tokens->token.start[0]);
}
