#include "core/profile/report/json.h"
#include "core/text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

__attribute__((format(printf, 2, 3))) static void put(struct json *json, const char *format, ...) {
    size_t used = MIN(json->length, json->capacity);
    va_list arguments;
    va_start(arguments, format);
    json->length += (size_t)vsnprintf(json->text + used, json->capacity - used, format, arguments);
    va_end(arguments);
}

static void begin_value(struct json *json, const char *key) {
    if (json->depth > 0) {
        put(json, "%s\n%*s", json->needs_comma ? "," : "", (int)(2 * json->depth), "");
    }
    if (key != NULL) {
        put(json, "\"%s\": ", key);
    }
    json->needs_comma = true;
}

void json_open(struct json *json, const char *key, char bracket) {
    begin_value(json, key);
    put(json, "%c", bracket);
    json->depth++;
    json->needs_comma = false;
}

void json_close(struct json *json, char bracket) {
    json->depth--;
    if (json->needs_comma) {
        put(json, "\n%*s", (int)(2 * json->depth), "");
    }
    put(json, "%c%s", bracket, json->depth == 0 ? "\n" : "");
    json->needs_comma = true;
}

void json_text(struct json *json, const char *key, const char *value) {
    begin_value(json, key);
    if (value == NULL) {
        put(json, "null");
        return;
    }
    put(json, "\"");
    for (const unsigned char *at = (const unsigned char *)value; *at != '\0';) {
        int length = text_character((const char *)at, &(uint32_t){0});
        if (length == 0 || *at < ' ') {
            put(json, "\\u%04x", length == 0 ? 0xfffdU : *at);
        } else {
            put(json, "%s%.*s", *at == '"' || *at == '\\' ? "\\" : "", length, (const char *)at);
        }
        at += MAX(length, 1);
    }
    put(json, "\"");
}

void json_number(struct json *json, const char *key, uint64_t value) {
    begin_value(json, key);
    put(json, "%" PRIu64, value);
}

void json_number_if(struct json *json, const char *key, uint64_t value, bool known) {
    if (known) {
        json_number(json, key, value);
    } else {
        json_text(json, key, NULL);
    }
}

void json_ratio(struct json *json, const char *key, double numerator, double denominator) {
    if (denominator == 0) {
        json_text(json, key, NULL);
        return;
    }
    uint64_t scaled = (uint64_t)(numerator / denominator * 10000 + 0.5);
    begin_value(json, key);
    put(json, "%" PRIu64 ".%04" PRIu64, scaled / 10000, scaled % 10000);
}

void json_seconds(struct json *json, const char *key, double nanoseconds) {
    if (nanoseconds <= 0) {
        json_text(json, key, NULL);
        return;
    }
    uint64_t microseconds = (uint64_t)(nanoseconds / 1000 + 0.5);
    begin_value(json, key);
    put(json, "%" PRIu64 ".%06" PRIu64, microseconds / 1000000, microseconds % 1000000);
}

void json_row(struct json *json, const uint64_t *values, size_t count) {
    begin_value(json, NULL);
    for (size_t i = 0; i < count; i++) {
        put(json, "%s%" PRIu64, i == 0 ? "[" : ", ", values[i]);
    }
    put(json, "]");
}

void json_bool(struct json *json, const char *key, bool value) {
    begin_value(json, key);
    put(json, "%s", value ? "true" : "false");
}
