#include "tools/memshim/plan/analysis.h"

#define MOST_ACTIVATION_BYTES 0x1p60

/* Mixed precision keeps an fp32 copy of the weights with the optimizer. */
static struct model_state state_of(const struct job *job) {
    uint64_t value_bytes = job->precision == PRECISION_FP32 ? 4 : 2;
    uint64_t moments = job->optimizer == OPTIMIZER_ADAM ? 2 : job->optimizer == OPTIMIZER_MOMENTUM;
    uint64_t optimizer_bytes =
        job->precision == PRECISION_MIXED ? 4 + 4 * moments : value_bytes * moments;
    return (struct model_state){value_bytes * job->parameters, value_bytes * job->parameters,
                                optimizer_bytes * job->parameters,
                                value_bytes * job->largest_layer};
}

static struct zero_stage stage_of(const struct job *job, uint64_t gpus, int stage) {
    struct zero_stage result = zero_stage(state_of(job), gpus, stage);
    if (job->count == COUNT_DEEPSPEED) {
        result.bytes_per_device = zero_deepspeed(job->parameters, job->largest_layer, gpus,
                                                 stage == 3 ? DEEPSPEED_3 : DEEPSPEED_2)
                                      .device_bytes;
    }
    return result;
}

/* DeepSpeed's figure already holds the gathered layer. */
static uint64_t fixed_bytes(const struct job *job, uint64_t gpus, int stage) {
    struct zero_stage result = stage_of(job, gpus, stage);
    return result.bytes_per_device + (job->count == COUNT_PAPER ? result.buffer_bytes : 0);
}

static int first_fitting_stage(const struct plan *plan, const struct job *job, uint64_t gpus) {
    for (int stage = plan->first_stage; stage < ZERO_STAGES; stage++) {
        if (fixed_bytes(job, gpus, stage) + plan->activation_bytes <= job->memory_bytes) {
            return stage;
        }
    }
    return -1;
}

static bool count_activations(struct plan *plan, const struct job *job) {
    uint64_t scale = job->batch * (job->precision == PRECISION_FP32 ? 2 : 1);
    enum recomputation within =
        job->recomputation == RECOMPUTE_NONE ? RECOMPUTE_NONE : RECOMPUTE_SELECTIVE;
    uint64_t layer_bytes = layers_activation_bytes(job->width, job->heads, job->sequence, within);
    uint64_t input_bytes =
        layers_activation_bytes(job->width, job->heads, job->sequence, RECOMPUTE_FULL);
    if ((double)layer_bytes * (double)(scale * job->layers) > MOST_ACTIVATION_BYTES) {
        return false;
    }
    plan->activation_bytes =
        scale * job->layers * (job->recomputation == RECOMPUTE_FULL ? input_bytes : layer_bytes);
    plan->segments = layers_best_segments(job->layers, layer_bytes, input_bytes);
    plan->checkpointed_bytes =
        scale * layers_checkpointed_bytes(job->layers, plan->segments, layer_bytes, input_bytes);
    return true;
}

bool plan_analyse(struct plan *plan, const struct job *job) {
    *plan =
        (struct plan){.state = state_of(job), .first_stage = job->count == COUNT_DEEPSPEED ? 2 : 0};
    if (job->sequence != 0 && !count_activations(plan, job)) {
        return false;
    }
    uint64_t least_bytes = UINT64_MAX;
    for (int stage = plan->first_stage; stage < ZERO_STAGES; stage++) {
        plan->stages[stage] = stage_of(job, job->gpus, stage);
        least_bytes = MIN(least_bytes, fixed_bytes(job, job->gpus, stage));
    }
    plan->fitting_stage = first_fitting_stage(plan, job, job->gpus);
    plan->excess_bytes = saturating_sub(least_bytes + plan->activation_bytes, job->memory_bytes);
    if (plan->activation_bytes != 0) {
        plan->largest_batch =
            saturating_sub(job->memory_bytes, least_bytes) / (plan->activation_bytes / job->batch);
    }
    for (uint64_t gpus = 1; gpus <= MOST_GPUS && plan->fitting_gpus == 0; gpus++) {
        plan->fitting_gpus = first_fitting_stage(plan, job, gpus) >= 0 ? gpus : 0;
    }
    return true;
}

/* Embeddings and whatever else is outside the layers go with the first. */
struct partition plan_partition(const struct plan *plan, const struct job *job, uint64_t device) {
    uint64_t parts = MIN(job->gpus, job->layers);
    uint64_t first = layers_part_start(job->layers, parts, device);
    uint64_t count = layers_part_start(job->layers, parts, device + 1) - first;
    uint64_t parameters = count * job->layer_parameters +
                          (device == 0 ? job->parameters - job->layers * job->layer_parameters : 0);
    uint64_t state_bytes =
        plan->state.parameter_bytes + plan->state.gradient_bytes + plan->state.optimizer_bytes;
    return (struct partition){first, first + count - 1, parameters,
                              state_bytes / job->parameters * parameters +
                                  plan->activation_bytes / job->layers * count};
}
