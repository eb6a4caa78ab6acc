/* Counts a checkpoint's parameters from its list of tensors. The count differs from the number of
 * elements, because a quantised tensor may pack several parameters into one element, and tensors
 * such as scales are not parameters. */
#ifndef MEMSHIM_TOOLS_MEMSHIM_PLAN_MODEL_TALLY_H
#define MEMSHIM_TOOLS_MEMSHIM_PLAN_MODEL_TALLY_H

#include "tools/memshim/plan/job.h"
#include "tools/memshim/plan/model/quantization.h"
#include "tools/memshim/plan/model/safetensors.h"

struct tally {
    double parameters;
    double bytes;                                 /* of every tensor in the files */
    double quantised_parameters, quantised_bytes; /* the bytes include scales and zero points */
    /* The quantisation format that the tensors' names and types imply, or NULL if no tensor is
     * quantised. */
    const char *format;
    /* Some tensor's packing was not recognised, and is assumed to hold 4-bit values. */
    bool has_unknown_packing;
    double repeated_parameters; /* in a stored copy of a tied head, which is not counted */
    double lora_parameters;     /* in LoRA's own matrices */
    double wrapped_parameters;  /* in the frozen layers that peft may save with an adapter */
    /* As in struct layer_shape, for a whole diffusers model. All are 0 if packing hides the shape
     * of any matrix. */
    double edges[TARGET_SETS];
};

/* Returns the counts for the tensors, which must be sorted. `is_tied` says whether the output head
 * shares the embedding's weights. */
struct tally tally_count(const struct tensors *tensors, const struct quantization *quantization,
                         bool is_tied);

#endif
