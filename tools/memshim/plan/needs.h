/* Estimates the size of each part of a job on one GPU, before any sharding: weights, gradients,
 * optimizer state and activations. analysis.h combines these sizes into a peak, and docs/plan.md
 * gives the formulas. */
#ifndef MEMSHIM_TOOLS_MEMSHIM_PLAN_NEEDS_H
#define MEMSHIM_TOOLS_MEMSHIM_PLAN_NEEDS_H

#include "core/profile/accounting/zero.h"
#include "tools/memshim/plan/job.h"

/* The bytes that each sequence of the batch needs. The fields are doubles because absurd inputs
 * could overflow an integer. */
struct sequence_bytes {
    double kept;         /* all layers' saved activations, or in inference the KV cache */
    double layer, input; /* one layer's activations without checkpointing, and the layer's input */
    double logits;       /* the logits, with the buffers of the loss and its gradient */
    double working;      /* temporaries of the layer that is being computed */
};

/* Returns the number of parameters in the LoRA adapter, or 0 if there is no adapter.
 * job->parameters does not include them. */
uint64_t needs_adapter_parameters(const struct job *job);
/* These two functions return the number and the size of the checkpoint's parameters that stay in
 * their stored quantised form. */
uint64_t needs_stored_parameters(const struct job *job);
uint64_t needs_stored_bytes(const struct job *job);
/* Returns the number of parameters that have gradients. */
uint64_t needs_trained_parameters(const struct job *job);
/* Returns the sizes of the weights, the gradients and the optimizer state. */
struct model_state needs_state(const struct job *job);
struct sequence_bytes needs_of_sequence(const struct job *job);
/* Returns the bytes of temporary 16-bit copies of weights: the copies that autocast makes, or one
 * dequantised matrix of a quantised model. */
uint64_t needs_weight_copies(const struct job *job);

#endif
