/* Reads the fields of a Hugging Face config. Families spell one size in different ways, so `keys`
 * is a list with spaces between its items, and the first key that is set counts. */
#ifndef MEMSHIM_TOOLS_MEMSHIM_PLAN_MODEL_FIELDS_H
#define MEMSHIM_TOOLS_MEMSHIM_PLAN_MODEL_FIELDS_H

#include "core/base.h"

#include <jansson.h>

/* Quantisers list every expert's matrices in the config, which then has several megabytes. */
#define LARGEST_CONFIG_BYTES (64 * MIB)

/* Pass this as the fallback for a size that the config must contain. */
#define REQUIRED (-1)

/* The state for reading sizes from one config. `path` names the file in error messages, and
 * `traits` are the model family's (families.h). With `is_quiet`, errors are not printed. */
struct reader {
    const char *path;
    const json_t *config;
    unsigned traits;
    double width, heads;
    bool failed, is_quiet;
};

/* Returns the value of the first key that is present and not null, or NULL if there is no such
 * key. */
json_t *fields_find(const json_t *config, const char *keys);
/* Like fields_find for a string. Returns "" if no key is set, or if the value is not a string. */
const char *fields_text(const json_t *config, const char *keys);
bool fields_flag(const json_t *config, const char *key, bool fallback);
/* Returns the part of a config that describes the language model: the nested text config of a
 * multimodal model, or else the whole config. */
json_t *fields_of_text_model(json_t *whole);

/* These functions read a size, which may be 0 only if the fallback is 0. For an invalid size they
 * return 1 and mark the reader as failed. Only the first failure is printed. */
double fields_bounded(struct reader *reader, const char *keys, double fallback, double most);
double fields_number(struct reader *reader, const char *keys, double fallback);

#endif
