/* A JSON writer that fills a caller's buffer. It allocates nothing and ignores the locale, since it
 * runs at exit or in a signal handler inside the user's program. To start, set `text` and
 * `capacity` in a zeroed struct json. */
#ifndef MEMSHIM_CORE_PROFILE_REPORT_JSON_H
#define MEMSHIM_CORE_PROFILE_REPORT_JSON_H

#include "core/base.h"

struct json {
    char *text;
    size_t capacity;
    /* The length of the whole output, which is `capacity` or more if the text was cut short. */
    size_t length;
    unsigned depth;
    bool needs_comma;
};

/* Opens an object ('{') or an array ('['). In every function here, `key` is the field's name, or
 * NULL inside an array and at the top level. Keys are not escaped. */
void json_open(struct json *json, const char *key, char bracket);
void json_close(struct json *json, char bracket);
/* Writes a string, or null if `value` is NULL. Bytes that are not UTF-8 become U+FFFD. */
void json_text(struct json *json, const char *key, const char *value);
void json_number(struct json *json, const char *key, uint64_t value);
/* Writes the number if it is `known`, and otherwise null. */
void json_number_if(struct json *json, const char *key, uint64_t value, bool known);
/* Writes the quotient to four decimals, or null if the denominator is 0. */
void json_ratio(struct json *json, const char *key, double numerator, double denominator);
/* Writes a time in seconds, to the microsecond, or null if the time is not positive. */
void json_seconds(struct json *json, const char *key, double nanoseconds);
/* Writes an array of numbers on one line, as an element of another array. */
void json_row(struct json *json, const uint64_t *values, size_t count);
void json_bool(struct json *json, const char *key, bool value);

#endif
