/* Reads the fields of a Hugging Face config. Families spell one size in different ways, so `keys`
 * is a list with spaces between its items, and the first key that is set counts. */
#ifndef MEMSHIM_TOOLS_MEMSHIM_PLAN_MODEL_FIELDS_H
#define MEMSHIM_TOOLS_MEMSHIM_PLAN_MODEL_FIELDS_H

#include "core/base.h"

#include <jansson.h>

/* Quantisers list every expert's matrices in the config, which then has several megabytes. */
#define LARGEST_CONFIG_BYTES (64 * MIB)

/* A fallback for a size that must be there. */
#define REQUIRED (-1)

struct reader {
    const char *path;
    const json_t *config;
    unsigned traits;
    double width, heads;
    bool failed, is_quiet;
};

/* NULL if no key is set. */
json_t *fields_find(const json_t *config, const char *keys);
/* Empty if no key is set, or if the value is not a string. */
const char *fields_text(const json_t *config, const char *keys);
bool fields_flag(const json_t *config, const char *key, bool fallback);
/* The language model's part of a config, which is all of it unless the model also reads images. */
json_t *fields_of_text_model(json_t *whole);

/* These functions read a size, which may be 0 only if the fallback is 0. For an invalid size they
 * return 1 and mark the reader as failed. Only the first failure is printed. */
double fields_bounded(struct reader *reader, const char *keys, double fallback, double most);
double fields_number(struct reader *reader, const char *keys, double fallback);

#endif
