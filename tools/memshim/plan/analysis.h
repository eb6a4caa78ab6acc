/* The analysis behind `memshim plan`. It combines the sizes from needs.h into a job's peak memory
 * on each GPU at each ZeRO stage. From the peak it derives what fits in a GPU's memory, and how
 * much memshim would offload. docs/plan.md gives the formulas. */
#ifndef MEMSHIM_TOOL_PLAN_ANALYSIS_H
#define MEMSHIM_TOOL_PLAN_ANALYSIS_H

#include "core/profile/accounting/layers.h"
#include "tools/memshim/plan/needs.h"

struct plan {
    struct model_state state;
    struct zero_stage stages[ZERO_STAGES];
    int first_stage;     /* the lowest ZeRO stage considered: 0, or 2 for DeepSpeed's estimator */
    uint64_t peak_bytes; /* on each GPU, at first_stage */
    /* These fields are set only with --sequence. checkpointed_bytes is the size of the activations
     * with gradient checkpointing in the best number of segments. In inference, checkpointed_bytes
     * and segments are 0. */
    struct sequence_bytes sequence;
    uint64_t activation_bytes, logit_bytes, checkpointed_bytes, segments;
    /* The remaining fields are meaningful only with --memory, and largest_batch also needs
     * --sequence. A job fits if its peak is at most the whole of --memory. */
    int fitting_stage;      /* the lowest ZeRO stage that fits on the job's GPUs, or -1 */
    uint64_t fitting_gpus;  /* the fewest GPUs on which some ZeRO stage fits, or 0 */
    uint64_t largest_batch; /* the most sequences on each GPU that fit at some ZeRO stage */
    uint64_t excess_bytes;  /* by how much the lowest peak of any ZeRO stage exceeds the memory */
    bool has_context;       /* the next two are set: in inference, if the layers are known */
    uint64_t context_in_memory; /* the most tokens in each sequence of the batch that fit */
    uint64_t longest_context;   /* context_in_memory, capped at the model's own limit */
    /* What memshim would offload from each GPU at first_stage, and the host RAM that this needs. */
    uint64_t offloaded_bytes, host_bytes;
};

struct partition {
    uint64_t first_layer, last_layer, parameters, bytes;
};

/* Fills in the plan. Returns false if the activations are too large to count (over 2^60 bytes). */
bool plan_analyse(struct plan *plan, const struct job *job);
/* Returns the layers and the memory of GPU number `device` if the model is split by layers over
 * min(gpus, layers) GPUs, instead of running data-parallel. */
struct partition plan_partition(const struct plan *plan, const struct job *job, uint64_t device);

#endif
