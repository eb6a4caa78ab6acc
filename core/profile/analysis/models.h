/* What each of the job's models holds on this rank, for the report and the advice. A model is an
 * outermost torch.nn.Module. The fields of struct model_memory show how a model is used:
 *
 * | The model                       | ran_forward | gradient_bytes | trained_bytes |
 * |---------------------------------|-------------|----------------|---------------|
 * | Is being trained                | true        | above 0        | above 0       |
 * | Only passes gradients on        | true        | any            | 0             |
 * | Is frozen, or serves inference  | true        | 0              | 0             |
 * | Never runs (a moving average)   | false       | 0              | 0             | */
#ifndef MEMSHIM_CORE_PROFILE_ANALYSIS_MODELS_H
#define MEMSHIM_CORE_PROFILE_ANALYSIS_MODELS_H

#include "core/profile/analysis/findings.h"

/* The memory of a model, or of a group of its modules. */
struct holdings {
    uint64_t parameter_bytes, gradient_bytes, optimizer_bytes;
    uint64_t activation_bytes;               /* at the end of the job's fullest forward pass */
    bool knows_optimizer, knows_activations; /* whether the two sizes above are known */
};

struct model_memory {
    const char *name; /* unique within the job */
    struct holdings held;
    uint64_t trained_bytes; /* the size of the parameters that an optimizer changes */
    bool ran_forward;
};

struct model_list {
    size_t count; /* 0 if the job has no modules, or if their bytes are not known */
    struct model_memory models[CENSUS_MODELS]; /* the largest first */
};

/* Neither function below allocates, so both may run in a signal handler. The list that models_of
 * returns is valid until its next call. */
const struct model_list *models_of(const struct run *run, const struct findings *findings);
/* Returns the holdings of the census's group `index`. Every field is 0 if the bytes are not
 * known. */
struct holdings models_group(const struct run *run, const struct findings *findings, size_t index);

static inline uint64_t holdings_bytes(struct holdings held) {
    return held.parameter_bytes + held.gradient_bytes + held.optimizer_bytes +
           held.activation_bytes;
}

#endif
