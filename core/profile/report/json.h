/* Writes JSON into a caller's buffer. It allocates nothing and ignores the locale, since it
 * runs at exit inside other people's programs. */
#ifndef MEMSHIM_CORE_PROFILE_REPORT_JSON_H
#define MEMSHIM_CORE_PROFILE_REPORT_JSON_H

#include "core/base.h"

struct json {
    char *text;
    size_t capacity;
    size_t length; /* above the capacity if it did not fit */
    unsigned depth;
    bool needs_comma;
};

/* `key` is NULL inside an array and at the top. The brackets are '{' '}' or '[' ']'. */
void json_open(struct json *json, const char *key, char bracket);
void json_close(struct json *json, char bracket);
/* NULL becomes null, and bytes that are not UTF-8 become U+FFFD. */
void json_text(struct json *json, const char *key, const char *value);
void json_number(struct json *json, const char *key, uint64_t value);
void json_number_if(struct json *json, const char *key, uint64_t value, bool known);
/* To four decimals; null if the denominator is 0. */
void json_ratio(struct json *json, const char *key, double numerator, double denominator);
/* To the microsecond; null if it is 0. */
void json_seconds(struct json *json, const char *key, double nanoseconds);
/* An array of numbers on one line, inside another array. */
void json_row(struct json *json, const uint64_t *values, size_t count);
void json_bool(struct json *json, const char *key, bool value);

#endif
