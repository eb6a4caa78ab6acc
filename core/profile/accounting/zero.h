/* What each ZeRO stage holds on one device (Rajbhandari et al. 2020). Stage 1 shards the
 * optimizer's state over the ranks, stage 2 the gradients too, and stage 3 the parameters too. */
#ifndef MEMSHIM_CORE_PROFILE_ACCOUNTING_ZERO_H
#define MEMSHIM_CORE_PROFILE_ACCOUNTING_ZERO_H

#include "core/base.h"

enum { ZERO_STAGES = 4 };

/* A quantised value with its share of the 32-bit scale of a block, which has 256 or 64 of them. */
#define BYTES_IN_8_BITS (1 + 4.0 / 256)
#define BYTES_IN_4_BITS (0.5 + 4.0 / 64)

struct model_state {
    uint64_t parameter_bytes, gradient_bytes, optimizer_bytes;
    uint64_t largest_layer_bytes; /* of parameters; 0 if it is not known */
};

struct zero_stage {
    uint64_t bytes_per_device;
    uint64_t optimizer_saved, gradient_saved, parameter_saved;
    uint64_t buffer_bytes;  /* for communication; not part of bytes_per_device */
    uint64_t traffic_bytes; /* a step */
};

struct zero_stage zero_stage(struct model_state state, uint64_t ranks, int stage);

/* The cases of DeepSpeed's own estimator, for mixed-precision Adam on one node. */
enum deepspeed_case {
    DEEPSPEED_2,
    DEEPSPEED_2_OFFLOAD,
    DEEPSPEED_3,
    DEEPSPEED_3_OFFLOAD_OPTIMIZER,
    DEEPSPEED_3_OFFLOAD_BOTH,
    DEEPSPEED_CASES,
};

struct deepspeed_estimate {
    uint64_t device_bytes;
    uint64_t host_bytes; /* 0 where nothing is offloaded */
};

struct deepspeed_estimate zero_deepspeed(uint64_t parameters, uint64_t largest_layer, uint64_t gpus,
                                         enum deepspeed_case which);

#endif
