#include "tools/memshim/plan/analysis.h"

#define MOST_ACTIVATION_BYTES 0x1p60

/* The estimate of what memshim offloads assumes that a job can use USABLE_SHARE of a GPU's memory,
 * and that the driver and memshim's headroom take the rest. The tests of whether a job fits use the
 * whole memory. memshim pins more host memory than it offloads: an estimated PINNED_FACTOR times as
 * much, plus PINNED_EXTRA_BYTES. */
#define USABLE_SHARE 0.94
#define PINNED_FACTOR 1.3
#define PINNED_EXTRA_BYTES GIB

static struct zero_stage stage_of(const struct job *job, uint64_t gpus, int stage) {
    struct zero_stage result = zero_stage(needs_state(job), gpus, stage);
    if (job->count == COUNT_DEEPSPEED) {
        result.bytes_per_device = zero_deepspeed(job->parameters, job->largest_layer, gpus,
                                                 stage == 3 ? DEEPSPEED_3 : DEEPSPEED_2)
                                      .device_bytes;
    }
    return result;
}

/* Returns the peak memory on each GPU. DeepSpeed's estimate already includes the gathered layer, so
 * the communication buffers are added only to the ZeRO paper's estimate.
 *
 * During the backward pass, gradients are allocated as activations are freed, so the peak does not
 * hold both in full. With gradient accumulation it does, because the previous batch's gradients
 * remain. The two are also simply added for DeepSpeed's estimate, and, as in the papers, when there
 * is no config. */
static double peak_bytes(const struct plan *plan, const struct job *job, uint64_t gpus, int stage,
                         uint64_t batch) {
    struct zero_stage sharded = stage_of(job, gpus, stage);
    const struct sequence_bytes *each = &plan->sequence;
    double fixed =
        (double)(sharded.bytes_per_device + (job->count == COUNT_PAPER ? sharded.buffer_bytes : 0));
    double passing = (double)batch * (each->kept + MAX(each->logits, each->working)) +
                     (job->sequence != 0 ? (double)needs_weight_copies(job) : 0);
    if (!job->has_shape || job->accumulation > 1 || job->count == COUNT_DEEPSPEED) {
        return fixed + passing;
    }
    double gradients = (double)(plan->state.gradient_bytes - sharded.gradient_saved);
    return fixed + MAX(passing - gradients, (double)batch * each->working);
}

static int first_fitting_stage(const struct plan *plan, const struct job *job, uint64_t gpus,
                               uint64_t batch) {
    for (int stage = plan->first_stage; stage < ZERO_STAGES; stage++) {
        if (peak_bytes(plan, job, gpus, stage, batch) <= (double)job->memory_bytes) {
            return stage;
        }
    }
    return -1;
}

static bool count_activations(struct plan *plan, const struct job *job) {
    struct sequence_bytes each = plan->sequence = needs_of_sequence(job);
    double batch = (double)job->batch;
    if (batch * (each.kept + each.layer * (double)job->layers + each.logits + each.working) >
        MOST_ACTIVATION_BYTES) {
        return false;
    }
    plan->activation_bytes = (uint64_t)(batch * each.kept);
    plan->logit_bytes = (uint64_t)(batch * each.logits);
    if (!job->is_inference) {
        uint64_t layer_bytes = (uint64_t)each.layer;
        plan->segments = layers_best_segments(job->layers, layer_bytes, (uint64_t)each.input);
        plan->checkpointed_bytes =
            job->batch * layers_checkpointed_bytes(job->layers, plan->segments, layer_bytes,
                                                   (uint64_t)each.input);
    }
    return true;
}

static uint64_t largest_batch(const struct plan *plan, const struct job *job) {
    uint64_t batch = 0;
    for (uint64_t step = UINT64_C(1) << 48; step > 0; step /= 2) {
        batch += first_fitting_stage(plan, job, job->gpus, batch + step) >= 0 ? step : 0;
    }
    return batch;
}

/* The peak grows with the sequence's length, so a binary search finds the longest that fits. */
static void find_longest_context(struct plan *plan, const struct job *job) {
    struct job longer = *job;
    struct plan trial = *plan;
    for (uint64_t step = MOST_CONTEXT / 2; step > 0; step /= 2) {
        longer.sequence = plan->context_in_memory + step;
        trial.sequence = needs_of_sequence(&longer);
        if (first_fitting_stage(&trial, &longer, job->gpus, job->batch) >= 0) {
            plan->context_in_memory = longer.sequence;
        }
    }
    plan->longest_context = MIN(plan->context_in_memory, job->model_context ?: UINT64_MAX);
}

bool plan_analyse(struct plan *plan, const struct job *job) {
    *plan = (struct plan){.state = needs_state(job),
                          .first_stage = job->count == COUNT_DEEPSPEED ? 2 : 0};
    if (job->sequence != 0 && !count_activations(plan, job)) {
        return false;
    }
    uint64_t least_bytes = UINT64_MAX;
    for (int stage = plan->first_stage; stage < ZERO_STAGES; stage++) {
        plan->stages[stage] = stage_of(job, job->gpus, stage);
        uint64_t bytes = (uint64_t)peak_bytes(plan, job, job->gpus, stage, job->batch);
        least_bytes = MIN(least_bytes, bytes);
    }
    plan->peak_bytes = (uint64_t)peak_bytes(plan, job, job->gpus, plan->first_stage, job->batch);
    plan->fitting_stage = first_fitting_stage(plan, job, job->gpus, job->batch);
    plan->excess_bytes = saturating_sub(least_bytes, job->memory_bytes);
    plan->largest_batch = plan->activation_bytes != 0 ? largest_batch(plan, job) : 0;
    plan->has_context =
        job->is_inference && job->memory_bytes != 0 && job->layers != 0 && job->width != 0;
    if (plan->has_context) {
        find_longest_context(plan, job);
    }
    for (uint64_t gpus = 1; gpus <= MOST_GPUS && plan->fitting_gpus == 0; gpus++) {
        plan->fitting_gpus = first_fitting_stage(plan, job, gpus, job->batch) >= 0 ? gpus : 0;
    }
    plan->offloaded_bytes =
        saturating_sub(plan->peak_bytes, (uint64_t)(USABLE_SHARE * (double)job->memory_bytes));
    if (plan->offloaded_bytes > 0) {
        plan->host_bytes =
            (uint64_t)(PINNED_FACTOR * (double)plan->offloaded_bytes) + PINNED_EXTRA_BYTES;
    }
    return true;
}

/* The embeddings and all other parameters outside the layers are assigned to the first GPU. */
struct partition plan_partition(const struct plan *plan, const struct job *job, uint64_t device) {
    uint64_t parts = MIN(job->gpus, job->layers);
    uint64_t first = layers_part_start(job->layers, parts, device);
    uint64_t count = layers_part_start(job->layers, parts, device + 1) - first;
    uint64_t parameters = count * job->layer_parameters +
                          (device == 0 ? job->parameters - job->layers * job->layer_parameters : 0);
    uint64_t state_bytes =
        plan->state.parameter_bytes + plan->state.gradient_bytes + plan->state.optimizer_bytes;
    return (struct partition){
        first, first + count - 1, parameters,
        (uint64_t)((double)state_bytes / (double)job->parameters * (double)parameters) +
            plan->activation_bytes / job->layers * count};
}
