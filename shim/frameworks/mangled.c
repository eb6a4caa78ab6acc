/* This is no demangler. It finds the length-prefixed names, and skips the other places where
 * digits occur. A name that it misreads yields words that no list has, and so is not vetted. */
#include "shim/frameworks/mangled.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"

/* The length of a literal (Li4E), substitution (S3_), template parameter (T0_) or lambda number
 * (E1_), or of the value that ends an enumeration's literal (LN...E3E). */
static size_t numbering_length(const char *text, bool in_literal) {
    size_t length = 0;
    char ending = '_';
    if (text[0] == 'L' && islower((unsigned char)text[1])) {
        length = 2 + strspn(text + 2, "n" DIGITS);
        ending = 'E';
    } else if (text[0] == 'S' || text[0] == 'T') {
        length = 1 + strspn(text + 1, DIGITS "ABCDEFGHIJKLMNOPQRSTUVWXYZ");
        length = length <= 3 ? length : 1;
    } else if (text[0] == 'E' && isdigit((unsigned char)text[1])) {
        length = 2;
        ending = in_literal ? 'E' : '_';
    } else if (text[0] == 'A') {
        length = 1 + strspn(text + 1, DIGITS); /* an array's bound */
    }
    return length > 0 && text[length] == ending ? length + 1 : 0;
}

bool mangled_next(struct mangled_reader *reader, struct word *word) {
    if (!reader->started && strncmp(reader->rest, "_Z", 2) != 0) {
        *word = (struct word){reader->rest, strlen(reader->rest)};
        reader->rest += word->length;
        reader->started = true;
        return true;
    }
    reader->started = true;
    while (*reader->rest != '\0') {
        if (!isdigit((unsigned char)*reader->rest)) {
            size_t skipped = numbering_length(reader->rest, reader->in_literal);
            reader->in_literal = strncmp(reader->rest, "LN", 2) == 0 ||
                                 (reader->in_literal && reader->rest[0] != 'E');
            reader->rest += MAX(skipped, 1);
            continue;
        }
        char *text = NULL;
        size_t length = strtoul(reader->rest, &text, 10);
        *word = (struct word){text, strnlen(text, length)};
        reader->rest = text + word->length;
        if (strncmp(text, "_GLOBAL__N", 10) != 0) {
            return true;
        }
    }
    return false;
}
