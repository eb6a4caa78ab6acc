#include "tools/memshim/json_file.h"
#include "core/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static bool starts_with(const char *text, size_t length, const char *prefix) {
    return length >= strlen(prefix) && memcmp(text, prefix, strlen(prefix)) == 0;
}

/* Python's json module writes NaN and Infinity, which appear in some models' configs but are not
 * valid JSON. This function replaces each with an empty list, which parses and which no reader
 * mistakes for a number. */
static void blank_non_numbers(char *text, size_t length) {
    static const char *const words[] = {"NaN", "Infinity", "-Infinity"};
    bool in_string = false;
    for (size_t at = 0; at < length; at++) {
        in_string ^= text[at] == '"';
        at += in_string && text[at] == '\\';
        for (size_t i = 0; !in_string && i < COUNT(words); i++) {
            if (starts_with(text + at, length - at, words[i])) {
                memset(text + at, ' ', strlen(words[i]));
                text[at] = '[';
                text[at + 1] = ']';
            }
        }
    }
}

static bool ends_with_brace(const char *text, size_t length) {
    while (length > 0 && isspace((unsigned char)text[length - 1])) {
        length--;
    }
    return length > 0 && text[length - 1] == '}';
}

static json_t *parse(const char *path, const char *kind, const char *text, size_t length) {
    size_t mark = starts_with(text, length, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    json_error_t error;
    json_t *value =
        json_loadb(text + mark, length - mark, JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, &error);
    if (json_is_object(value)) {
        return value;
    }
    if (value != NULL) {
        text_say("%s is not a %s: it holds a JSON array", path, kind);
    } else if (length == mark) {
        text_say("%s is not a %s: it is empty", path, kind);
    } else if (starts_with(text, length, "\xff\xfe") || starts_with(text, length, "\xfe\xff")) {
        text_say("%s is in UTF-16; save it as UTF-8", path);
    } else if (text[mark + strspn(text + mark, " \t\r\n")] != '{') {
        text_say("%s is not a %s: it is not a JSON object", path, kind);
    } else {
        bool is_cut_off = json_error_code(&error) == json_error_premature_end_of_input ||
                          !ends_with_brace(text, length);
        text_say("%s is not whole JSON%s: line %d: %s", path,
                 is_cut_off ? ", and seems cut off" : "", error.line, error.text);
    }
    json_decref(value);
    return NULL;
}

json_t *json_file_read(const char *path, const char *kind, uint64_t most_bytes) {
    FILE *file = fopen(path, "rb");
    char *text = file != NULL ? calloc(most_bytes + 2, 1) : NULL;
    size_t length = text != NULL ? fread(text, 1, most_bytes + 1, file) : 0;
    json_t *value = NULL;
    if (text == NULL || ferror(file)) {
        text_say("cannot read %s: %s", path, strerror(errno));
    } else if (length > most_bytes) {
        text_say("cannot read %s: it is over %ju MiB, which is too large for a %s", path,
                 (uintmax_t)(most_bytes / MIB), kind);
    } else {
        blank_non_numbers(text, length);
        value = parse(path, kind, text, length);
    }
    if (file != NULL) {
        fclose(file);
    }
    free(text);
    return value;
}
