/* What a job needs, worked out from its sizes. */
#ifndef MEMSHIM_TOOL_PLAN_ANALYSIS_H
#define MEMSHIM_TOOL_PLAN_ANALYSIS_H

#include "core/profile/accounting/layers.h"
#include "tools/memshim/plan/needs.h"

struct plan {
    struct model_state state;
    struct zero_stage stages[ZERO_STAGES];
    int first_stage;     /* DeepSpeed's estimator has none for stages 0 and 1 */
    uint64_t peak_bytes; /* on each GPU, at the first stage */
    /* With --sequence: */
    struct sequence_bytes sequence;
    uint64_t activation_bytes, logit_bytes, checkpointed_bytes, segments;
    /* With --memory: */
    int fitting_stage;     /* on the job's GPUs; -1 if none fits */
    uint64_t fitting_gpus; /* the fewest on which a stage fits; 0 if no number does */
    uint64_t largest_batch, excess_bytes;
    bool has_context;           /* in inference, if the model's layers are known */
    uint64_t context_in_memory; /* the most tokens in each sequence of the batch that fit */
    uint64_t longest_context;   /* the same, within the model's own limit */
    uint64_t offloaded_bytes, host_bytes; /* under memshim, at the first stage */
};

struct partition {
    uint64_t first_layer, last_layer, parameters, bytes;
};

/* False if the activations are too large to count. */
bool plan_analyse(struct plan *plan, const struct job *job);
/* One device's share when the layers, rather than the batch, are split over min(gpus, layers). */
struct partition plan_partition(const struct plan *plan, const struct job *job, uint64_t device);

#endif
