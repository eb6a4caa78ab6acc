/* The table of the model families that `memshim plan` knows. It records the facts about each
 * family's architecture that affect the parameter count but that a Hugging Face config.json does
 * not state. */
#ifndef MEMSHIM_TOOLS_MEMSHIM_PLAN_MODEL_FAMILIES_H
#define MEMSHIM_TOOLS_MEMSHIM_PLAN_MODEL_FAMILIES_H

#include "core/base.h"

enum trait {
    GATED = 1 << 0,         /* the feed-forward part has three matrices instead of two */
    TIED = 1 << 1,          /* by default, the output head shares the embedding's weights */
    BIASED = 1 << 2,        /* matrices and norms have biases */
    POSITIONS = 1 << 3,     /* the model has a learned embedding for each position */
    MULTI_QUERY = 1 << 4,   /* by default, all heads share one key and one value */
    GATED_QUERY = 1 << 5,   /* queries include a gate, which doubles their width */
    SHARED_EXPERT = 1 << 6, /* there is one shared expert, as wide as a routed expert */
    ENCODER = 1 << 7,       /* the model has one extra square matrix, and no logits are counted */
};

struct family {
    const char *types; /* its model_type values, as options_find_choice takes them */
    unsigned traits;
    const char *defaults; /* as JSON, for the sizes that a nested config may leave out */
};

/* Returns the family for a config's model_type, or NULL if the type is not known. */
const struct family *families_find(const char *type);

#endif
