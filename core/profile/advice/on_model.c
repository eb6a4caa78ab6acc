/* Changes to the model and its training loop that lower the peak. */
#include "core/profile/advice/adviser.h"

enum { EXAMPLE_BATCH = 32 };

static uint64_t need_with_fewer_activations(const struct findings *findings, uint64_t fewer_bytes) {
    return MAX(saturating_sub(findings->need_bytes, fewer_bytes), findings->floor_bytes);
}

void advise_on_batch(const struct adviser *adviser) {
    const struct findings *findings = adviser->findings;
    double scale = findings->batch_scale;
    /* A job that died never showed its peak. */
    if (adviser->usage <= 1 || percent(scale) == 0 || scale >= 1 ||
        run_died_of_shortage(adviser->run)) {
        return;
    }
    uint64_t scaled_bytes = findings->need_bytes - findings->floor_bytes;
    uint64_t after_bytes =
        need_with_fewer_activations(findings, (uint64_t)((1 - scale) * (double)scaled_bytes));
    struct advice *advice = adviser_add_saving(adviser, "batch_size", "Use a smaller batch",
                                               MIN(after_bytes, adviser->run->limit_bytes));
    EVIDENCE(advice,
             "The job needs %s against a limit of %s, and only %s of that does not grow "
             "with the batch.",
             SIZE(findings->need_bytes), SIZE(adviser->run->limit_bytes),
             SIZE(findings->floor_bytes));
    int example = scale * EXAMPLE_BATCH >= 1 ? EXAMPLE_BATCH : 100;
    CHANGE(advice, "Cut the batch size to %d%% of what it is or less (from %d to %d, say)%s",
           percent(scale), example, (int)(scale * example),
           findings->roles.kind == JOB_TRAINING
               ? ", and call backward() on several batches before each optimizer.step()."
               : ".");
}

void advise_on_checkpoints(const struct adviser *adviser) {
    const struct findings *findings = adviser->findings;
    const struct layer_findings *layers = &findings->layers;
    struct advice *advice =
        layers->segments > 0
            ? adviser_add_saving(
                  adviser, "checkpointing", "Recompute activations instead of keeping them",
                  need_with_fewer_activations(findings, layers->checkpoint_saved_bytes))
            : NULL;
    if (advice != NULL) {
        EVIDENCE(advice,
                 "%zu layers keep %s of activations for the backward pass. Recomputing "
                 "costs about one more forward pass.",
                 layers->list->count, SIZE(findings->roles.bytes[ROLE_ACTIVATION]));
        CHANGE(advice,
               "x = torch.utils.checkpoint.checkpoint_sequential(layers, %" PRIu64
               ", x, use_reentrant=False), or model.gradient_checkpointing_enable() in "
               "Hugging Face models.",
               layers->segments);
    }
}

void advise_on_sharding(const struct adviser *adviser) {
    static const char *const changes[ZERO_STAGES] = {
        NULL, "wrap the optimizer in torch.distributed.optim.ZeroRedundancyOptimizer",
        "use DeepSpeed with \"zero_optimization\": {\"stage\": 2}",
        "call torch.distributed.fsdp.fully_shard on each layer and then on the model"};
    const struct sharding *sharding = &adviser->findings->sharding;
    bool here = sharding->fitting_stage > 0;
    int stage = here ? sharding->fitting_stage : sharding->stage_on_fitting_gpus;
    uint64_t gpus = here ? (uint64_t)adviser->run->world_size : sharding->fitting_gpus;
    if (adviser->usage <= 1 || gpus < 2 || stage < 1 ||
        !adviser->findings->roles.is_known[ROLE_PARAMETER] || run_died_of_shortage(adviser->run)) {
        return;
    }
    struct advice *advice = adviser_add_saving(
        adviser, "zero", "Shard the model's state",
        findings_need_when_sharded(adviser->findings, adviser->run, gpus, stage));
    advice->priority = here ? PRIORITY_HIGH : PRIORITY_MEDIUM;
    EVIDENCE(advice,
             "Parameters, gradients and optimizer state take %s. At ZeRO stage %d, each of %" PRIu64
             " GPUs holds %s of them, and the job fits without offload.",
             SIZE(zero_stage(sharding->whole, 1, 0).bytes_per_device), stage, gpus,
             SIZE(zero_stage(sharding->whole, gpus, stage).bytes_per_device));
    CHANGE(advice, "On %" PRIu64 " GPUs, %s.", gpus, changes[stage]);
}

void advise_on_update(const struct adviser *adviser) {
    const struct findings *findings = adviser->findings;
    const struct snapshot *moments = adviser->run->profile->buffers.moments;
    uint64_t update_bytes = adviser->run->profile->roles.update_temporaries.most_bytes;
    uint64_t after_bytes =
        MAX(saturating_sub(findings->need_bytes, update_bytes),
            moments[MOMENT_FULLEST_BACKWARD].buffer_bytes + findings->peak.bytes[ROLE_UNMANAGED]);
    struct advice *advice =
        findings->roles.is_known[ROLE_TEMPORARY]
            ? adviser_add_saving(adviser, "fused_optimizer", "Use a fused optimizer", after_bytes)
            : NULL;
    if (advice != NULL) {
        EVIDENCE(advice, "The peak comes in the optimizer's step, which makes %s of temporaries.",
                 SIZE(update_bytes));
        CHANGE(advice, "Pass fused=True to the optimizer, as in "
                       "torch.optim.AdamW(model.parameters(), fused=True).");
    }
}

/* Autocast halves the activations at best, and adds a 16-bit copy of the weights. */
void advise_on_precision(const struct adviser *adviser) {
    const struct findings *findings = adviser->findings;
    const uint64_t *products = adviser->run->profile->product_bytes;
    const uint64_t *bytes = findings->roles.bytes;
    bool trains = findings->roles.kind == JOB_TRAINING;
    if (products[true] <= products[false] || findings->roles.kind == JOB_UNKNOWN ||
        !findings->roles.is_known[ROLE_TEMPORARY]) {
        return;
    }
    uint64_t after_bytes =
        trains ? need_with_fewer_activations(
                     findings, saturating_sub(bytes[ROLE_ACTIVATION], bytes[ROLE_PARAMETER]) / 2)
               : findings->need_bytes - (bytes[ROLE_PARAMETER] + bytes[ROLE_ACTIVATION]) / 2;
    struct advice *advice =
        adviser_add_saving(adviser, "precision", "Compute in 16 bits", after_bytes);
    if (advice != NULL) {
        EVIDENCE(advice,
                 "%d%% of what matrix products write is 32-bit, with %s of parameters and "
                 "%s of activations.",
                 percent((double)products[true] / (double)(products[true] + products[false])),
                 SIZE(bytes[ROLE_PARAMETER]), SIZE(bytes[ROLE_ACTIVATION]));
        CHANGE(advice, trains
                           ? "Run the forward pass under torch.autocast(\"cuda\", torch.bfloat16)."
                           : "model.to(torch.bfloat16)");
    }
}
