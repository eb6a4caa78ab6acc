#include "core/options/size.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

#define LARGEST_BYTES 0x1p50

/* Parses a decimal number. Returns the text after the number and any blanks, or NULL if there is no
 * digit. strtod is avoided, since it follows the locale and accepts hex, exponents and "nan". */
static const char *read_decimal(const char *text, double *value) {
    double digits = 0;
    double scale = 1;
    bool in_fraction = false;
    bool any_digit = false;
    for (; isdigit((unsigned char)*text) || (*text == '.' && !in_fraction); text++) {
        if (*text == '.') {
            in_fraction = true;
        } else {
            digits = digits * 10 + (*text - '0');
            scale *= in_fraction ? 10 : 1;
            any_digit = true;
        }
    }
    *value = digits / scale;
    return any_digit ? text + strspn(text, " \t") : NULL;
}

/* Returns the bytes in one `unit`, or 0 if the unit is unknown. */
static double unit_bytes(const char *unit) {
    static const struct {
        const char *name;
        double bytes;
    } units[] = {
        {"", 1},        {"b", 1},        {"k", 0x1p10},   {"kib", 0x1p10}, {"kb", 1e3},
        {"m", 0x1p20},  {"mib", 0x1p20}, {"mb", 1e6},     {"g", 0x1p30},   {"gib", 0x1p30},
        {"gb", 1e9},    {"t", 0x1p40},   {"tib", 0x1p40}, {"tb", 1e12},    {"ki", 0x1p10},
        {"mi", 0x1p20}, {"gi", 0x1p30},  {"ti", 0x1p40},
    };
    for (size_t i = 0; i < COUNT(units); i++) {
        if (strcasecmp(unit, units[i].name) == 0) {
            return units[i].bytes;
        }
    }
    return 0;
}

bool size_parse(const char *text, struct size *size) {
    if (strcasecmp(text, "auto") == 0) {
        *size = (struct size){.kind = SIZE_AUTO};
        return true;
    }
    double value = 0;
    const char *unit = read_decimal(text, &value);
    if (unit == NULL) {
        return false;
    }
    if (strcmp(unit, "%") == 0 && value <= 100) {
        *size = (struct size){.kind = SIZE_PERCENT, .percent = value};
        return true;
    }
    double scale = unit_bytes(unit);
    if (scale > 0 && value * scale <= LARGEST_BYTES) {
        *size = (struct size){.kind = SIZE_BYTES, .bytes = (uint64_t)(value * scale + 0.5)};
        size->lacks_unit = *unit == '\0' && value > 0 && value < MIB;
        return true;
    }
    return false;
}

uint64_t size_resolve(struct size size, uint64_t whole_bytes, uint64_t auto_bytes) {
    if (size.kind == SIZE_PERCENT) {
        return (uint64_t)((double)whole_bytes * size.percent / 100);
    }
    return size.kind == SIZE_BYTES ? size.bytes : auto_bytes;
}
