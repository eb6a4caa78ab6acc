#include "core/profile/accounting/zero.h"

/* The default size of a gradient bucket in PyTorch's DistributedDataParallel. */
#define BUCKET_BYTES (25 * MIB)

static uint64_t saved_by_sharding(uint64_t bytes, uint64_t ranks, bool sharded) {
    return sharded ? bytes - (bytes + ranks - 1) / ranks : 0;
}

struct zero_stage zero_stage(struct model_state state, uint64_t ranks, int stage) {
    struct zero_stage result = {
        .optimizer_saved = saved_by_sharding(state.optimizer_bytes, ranks, stage >= 1),
        .gradient_saved = saved_by_sharding(state.gradient_bytes, ranks, stage >= 2),
        .parameter_saved = saved_by_sharding(state.parameter_bytes, ranks, stage >= 3),
    };
    result.bytes_per_device = state.parameter_bytes + state.gradient_bytes + state.optimizer_bytes -
                              result.optimizer_saved - result.gradient_saved -
                              result.parameter_saved;
    if (ranks > 1) {
        result.buffer_bytes =
            MIN(BUCKET_BYTES, state.gradient_bytes) + (stage == 3 ? state.largest_layer_bytes : 0);
        result.traffic_bytes = state.gradient_bytes + (stage == 3 ? 2 : 1) * state.parameter_bytes;
    }
    return result;
}

/* DeepSpeed's figures for the host include a safety factor of 1.5. */
struct deepspeed_estimate zero_deepspeed(uint64_t parameters, uint64_t largest_layer, uint64_t gpus,
                                         enum deepspeed_case which) {
    switch (which) {
    case DEEPSPEED_2:
        return (struct deepspeed_estimate){2 * parameters + 18 * parameters / gpus, 0};
    case DEEPSPEED_2_OFFLOAD:
        return (struct deepspeed_estimate){2 * parameters, parameters * MAX(4 * gpus, 16) / 2 * 3};
    case DEEPSPEED_3:
        return (struct deepspeed_estimate){4 * largest_layer + 18 * parameters / gpus, 0};
    case DEEPSPEED_3_OFFLOAD_OPTIMIZER:
        return (struct deepspeed_estimate){4 * largest_layer + 2 * parameters / gpus,
                                           parameters * 24};
    default:
        return (struct deepspeed_estimate){4 * largest_layer, parameters * 27};
    }
}
