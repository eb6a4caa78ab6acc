/* Formulas for what each ZeRO stage holds on one device (Rajbhandari et al. 2020), which the report
 * and `memshim plan` share. Stage 0 shards nothing. Stage 1 shards the optimizer's state over the
 * ranks, stage 2 also shards the gradients, and stage 3 also shards the parameters. */
#ifndef MEMSHIM_CORE_PROFILE_ACCOUNTING_ZERO_H
#define MEMSHIM_CORE_PROFILE_ACCOUNTING_ZERO_H

#include "core/base.h"

enum { ZERO_STAGES = 4 };

/* The bytes of one quantised value, including its share of a 32-bit scale. One scale serves a block
 * of 256 values at 8 bits, or of 64 values at 4 bits. */
#define BYTES_IN_8_BITS (1 + 4.0 / 256)
#define BYTES_IN_4_BITS (0.5 + 4.0 / 64)

/* The sizes of a whole, unsharded model. */
struct model_state {
    uint64_t parameter_bytes, gradient_bytes, optimizer_bytes;
    uint64_t largest_layer_bytes; /* the parameters of the largest layer; 0 if not known */
};

struct zero_stage {
    uint64_t bytes_per_device;
    uint64_t optimizer_saved, gradient_saved, parameter_saved; /* bytes saved on each device */
    uint64_t buffer_bytes;  /* communication buffers, which are not part of bytes_per_device */
    uint64_t traffic_bytes; /* what each rank sends in a step */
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

/* Returns what DeepSpeed's estimator would give. `parameters` and `largest_layer` are numbers of
 * parameters, not bytes. */
struct deepspeed_estimate zero_deepspeed(uint64_t parameters, uint64_t largest_layer, uint64_t gpus,
                                         enum deepspeed_case which);

#endif
