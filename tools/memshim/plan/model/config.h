/* Counts a transformer's parameters from its Hugging Face config.json. */
#ifndef MEMSHIM_TOOLS_MEMSHIM_PLAN_MODEL_CONFIG_H
#define MEMSHIM_TOOLS_MEMSHIM_PLAN_MODEL_CONFIG_H

#include "tools/memshim/plan/job.h"
#include "tools/memshim/plan/model/quantization.h"

struct config {
    const char *path;
    json_t *json; /* NULL if the model has no config */
    struct quantization quantization;
};

/* Fills in the sizes that the flags left out, the count of parameters and their storage. Unless
 * `is_needed` is set, a config that is not a transformer's is skipped, and the job is left
 * unchanged. On failure, prints an error and returns false. */
bool config_count(const struct config *config, struct job *job, bool is_needed);
/* Returns whether the output head is *tied*, which means that it shares the embedding's weights. */
bool config_is_tied(const struct config *config);
/* Returns the bytes of one unquantised weight according to the config's dtype, or 0 if the dtype is
 * missing or unknown. */
double config_value_bytes(const struct config *config);

#endif
