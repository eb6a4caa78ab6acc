#include "tools/memshim/plan/model/fields.h"
#include "core/text.h"

#include <stdio.h>
#include <string.h>

#define MOST_SIZE 0x1p24

json_t *fields_find(const json_t *config, const char *keys) {
    for (; *keys != '\0'; keys += strspn(keys, " ")) {
        char key[64];
        size_t length = strcspn(keys, " ");
        snprintf(key, sizeof key, "%.*s", (int)length, keys);
        json_t *value = json_object_get(config, key);
        if (value != NULL && !json_is_null(value)) {
            return value;
        }
        keys += length;
    }
    return NULL;
}

double fields_bounded(struct reader *reader, const char *keys, double fallback, double most) {
    const json_t *value = fields_find(reader->config, keys);
    double found = json_is_number(value) ? json_number_value(value) : -1;
    if (value == NULL && fallback != REQUIRED) {
        return fallback;
    }
    if (found >= (fallback != 0) && found <= most && found == (double)(uint64_t)found) {
        return found;
    }
    if (!reader->failed && !reader->is_quiet) {
        text_say("%s: expected %.*s to be a whole number from 1 to %.0f, as in a transformer's "
                 "config.json; for another kind of model, give its folder or --params",
                 reader->path, (int)strcspn(keys, " "), keys, most);
    }
    reader->failed = true;
    return 1;
}

double fields_number(struct reader *reader, const char *keys, double fallback) {
    return fields_bounded(reader, keys, fallback, MOST_SIZE);
}

bool fields_flag(const json_t *config, const char *key, bool fallback) {
    const json_t *value = json_object_get(config, key);
    return json_is_boolean(value) ? json_is_true(value) : fallback;
}

const char *fields_text(const json_t *config, const char *keys) {
    return json_string_value(fields_find(config, keys)) ?: "";
}

json_t *fields_of_text_model(json_t *whole) {
    json_t *nested = fields_find(whole, "text_config llm_config language_config");
    return json_is_object(nested) ? nested : whole;
}
