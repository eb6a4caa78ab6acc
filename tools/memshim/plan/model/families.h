/* What a Hugging Face config.json leaves unsaid about each family of models. */
#ifndef MEMSHIM_TOOLS_MEMSHIM_PLAN_MODEL_FAMILIES_H
#define MEMSHIM_TOOLS_MEMSHIM_PLAN_MODEL_FAMILIES_H

#include "core/base.h"

enum trait {
    GATED = 1 << 0,         /* its feed-forward part has three matrices */
    TIED = 1 << 1,          /* unless the config says otherwise */
    BIASED = 1 << 2,        /* its matrices and norms have biases */
    POSITIONS = 1 << 3,     /* it learns an embedding for each */
    MULTI_QUERY = 1 << 4,   /* unless the config says otherwise */
    GATED_QUERY = 1 << 5,   /* its queries are twice as wide */
    SHARED_EXPERT = 1 << 6, /* it has one, as wide as the others */
    ENCODER = 1 << 7,       /* it has one more square matrix, and no logits are counted */
};

struct family {
    const char *types; /* its model_type values, as options_find_choice takes them */
    unsigned traits;
    const char *defaults; /* as JSON, for the sizes that a nested config may leave out */
};

/* NULL if the type is not known. */
const struct family *families_find(const char *type);

#endif
