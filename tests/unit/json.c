/* Tests of the JSON writer. */
#include "core/profile/report/json.h"

#include <criterion/criterion.h>
#include <jansson.h>

Test(json, any_bytes_become_valid_text) {
    char text[256];
    struct json json = {.text = text, .capacity = sizeof text};
    json_open(&json, NULL, '{');
    json_text(&json, "name", "a\"\\\n\xc3\xa9\xff\xed\xa0\x80\xe2\x82");
    json_ratio(&json, "ratio", 1, 16);
    json_ratio(&json, "unknown", 1, 0);
    json_close(&json, '}');
    json_t *parsed = json_loads(text, 0, NULL);
    cr_assert_str_eq(json_string_value(json_object_get(parsed, "name")),
                     "a\"\\\n\u00e9\ufffd\ufffd\ufffd\ufffd\ufffd\ufffd");
    cr_assert_eq(json_real_value(json_object_get(parsed, "ratio")), 0.0625);
    cr_assert(json_is_null(json_object_get(parsed, "unknown")));
    json_decref(parsed);
}

Test(json, overflow_shows_in_the_length) {
    char text[8];
    struct json json = {.text = text, .capacity = sizeof text};
    json_text(&json, NULL, "longer than the buffer");
    cr_assert_gt(json.length, json.capacity);
}
