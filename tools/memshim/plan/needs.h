/* The bytes of a job's parts on one GPU, as docs/plan.md sets them out. */
#ifndef MEMSHIM_TOOLS_MEMSHIM_PLAN_NEEDS_H
#define MEMSHIM_TOOLS_MEMSHIM_PLAN_NEEDS_H

#include "core/profile/accounting/zero.h"
#include "tools/memshim/plan/job.h"

/* What one sequence adds. They are doubles, since absurd sizes may overflow. */
struct sequence_bytes {
    double kept;         /* by all the layers: activations, or in inference the cache */
    double layer, input; /* one layer's activations with no checkpoint, and its input */
    double logits;       /* with what the loss and its gradient make of them */
    double working;      /* by the one layer that is being computed */
};

/* The adapter's, which the job's count of parameters leaves out; 0 without one. */
uint64_t needs_adapter_parameters(const struct job *job);
/* Those of the checkpoint that stay quantised as they are stored, and their bytes. */
uint64_t needs_stored_parameters(const struct job *job);
uint64_t needs_stored_bytes(const struct job *job);
uint64_t needs_trained_parameters(const struct job *job);
struct model_state needs_state(const struct job *job);
struct sequence_bytes needs_of_sequence(const struct job *job);
/* Autocast's 16-bit copies of the weights, or one quantised layer's. */
uint64_t needs_weight_copies(const struct job *job);

#endif
