/* Counts the parameters that a checkpoint's tensors stand for. */
#ifndef MEMSHIM_TOOLS_MEMSHIM_PLAN_MODEL_TALLY_H
#define MEMSHIM_TOOLS_MEMSHIM_PLAN_MODEL_TALLY_H

#include "tools/memshim/plan/job.h"
#include "tools/memshim/plan/model/quantization.h"
#include "tools/memshim/plan/model/safetensors.h"

struct tally {
    double parameters;
    double bytes;                                 /* of every tensor in the files */
    double quantised_parameters, quantised_bytes; /* the bytes include scales and zero points */
    const char *format;                           /* as the tensors show it; NULL if none does */
    bool has_unknown_packing;                     /* such tensors are taken to hold 4-bit values */
    double repeated_parameters; /* in a stored copy of a tied head, which is not counted */
    double lora_parameters;     /* in LoRA's own matrices */
    double wrapped_parameters;  /* in the frozen layers that peft may save with an adapter */
    double edges[TARGET_SETS];  /* inputs and outputs of the matrices that LoRA would adapt in a
                                   diffusers model; 0 if packing hides the shape of any */
};

/* The tensors must be sorted. */
struct tally tally_count(const struct tensors *tensors, const struct quantization *quantization,
                         bool is_tied);

#endif
