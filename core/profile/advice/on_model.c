/* Advice that lowers the peak by changing the training loop: a smaller batch, checkpointing,
 * sharding and a fused optimizer. */
#include "core/profile/advice/adviser.h"

/* The forward pass's share of a step's time on a card that is large enough. A forward pass has a
 * third of the step's matmuls, and none of the optimizer's work. */
#define FORWARD_SHARE 0.25

void advise_on_batch(const struct adviser *adviser) {
    static const char *const batches[TRAINERS] = {
        [TRAINER_NONE] = "the batch size",
        [TRAINER_DEEPSPEED] = "train_micro_batch_size_per_gpu",
        [TRAINER_LIGHTNING] = "the DataLoader's batch_size",
        [TRAINER_HUGGING_FACE] = "per_device_train_batch_size"};
    static const char *const accumulations[TRAINERS] = {
        [TRAINER_NONE] = ", and call backward() on several batches before each optimizer.step()",
        [TRAINER_DEEPSPEED] = ", and raise gradient_accumulation_steps to match",
        [TRAINER_LIGHTNING] = ", and raise the Trainer's accumulate_grad_batches to match",
        [TRAINER_HUGGING_FACE] = ", and raise gradient_accumulation_steps to match"};
    const struct findings *findings = adviser->findings;
    double scale = findings->batch_scale;
    uint64_t batch = adviser->shapes->batch;
    /* A job that ran out of memory never reached its peak, so no batch size can be derived. */
    if (adviser->usage <= 1 || percent(scale) == 0 || scale >= 1 ||
        run_died_of_shortage(adviser->run)) {
        return;
    }
    uint64_t smaller_batch = batch * (uint64_t)percent(scale) / 100;
    if (batch > 0 && smaller_batch == 0) {
        return;
    }
    double real_scale = batch > 0 ? (double)smaller_batch / (double)batch : scale;
    bool trains = findings->roles.kind == JOB_TRAINING;
    uint64_t scaled_bytes = findings->need_bytes - findings->floor_bytes;
    uint64_t after_bytes = findings->floor_bytes + (uint64_t)(real_scale * (double)scaled_bytes);
    struct advice *advice = adviser_add_saving(adviser, "batch_size", "Use a smaller batch",
                                               MIN(after_bytes, adviser->run->limit_bytes));
    EVIDENCE(advice,
             "The job needs %s against a limit of %s, and only %s of that does not grow "
             "with the batch.",
             SIZE(findings->need_bytes), SIZE(adviser->run->limit_bytes),
             SIZE(findings->floor_bytes));
    CHANGE(advice,
           "Cut %s to %d%% of its current value or less%s. If the batch is too small to cut that "
           "far, shorten the sequences.",
           trains ? adviser_for_trainer(adviser, batches) : batches[TRAINER_NONE], percent(scale),
           trains ? adviser_for_trainer(adviser, accumulations) : "");
}

/* Estimates the need with checkpointing. The layers then keep only their inputs, and one layer at a
 * time holds its recomputed activations while its gradients are computed. Autocast keeps its copies
 * of the weights until the forward pass ends. */
static uint64_t need_when_checkpointed(const struct adviser *adviser) {
    const struct layer_findings *layers = &adviser->findings->layers;
    const struct profile *profile = adviser->run->profile;
    double growth = (double)adviser->findings->roles.bytes[ROLE_ACTIVATION] /
                    (double)MAX(layers->activation_bytes + layers->list->later_activation_bytes, 1);
    double all_bytes = growth * (double)layers->activation_bytes;
    double saved_share = 1 - (double)layers->input_bytes / (double)layers->activation_bytes;
    double most_bytes = (double)adviser_need_in_update(adviser);
    for (enum moment moment = 0; moment <= MOMENT_LAST_BACKWARD; moment++) {
        const struct snapshot *snapshot = &profile->buffers.moments[moment];
        double kept_bytes = (double)snapshot->bytes[ROLE_ACTIVATION];
        double bytes = (double)(snapshot->buffer_bytes + snapshot->bytes[ROLE_UNMANAGED]) -
                       saved_share * MIN(kept_bytes, all_bytes);
        if (moment == MOMENT_FULLEST_FORWARD) {
            bytes += (double)profile->roles.weight_copies.most_bytes;
        } else if (moment == MOMENT_LAST_BACKWARD) {
            bytes += all_bytes / (double)layers->list->count;
        }
        most_bytes = MAX(most_bytes, bytes);
    }
    return (uint64_t)most_bytes;
}

const struct remedy remedy_checkpointing = {
    .id = "checkpointing",
    .title = "Recompute activations instead of keeping them",
    .changes = {[TRAINER_NONE] =
                    "Call each layer as torch.utils.checkpoint.checkpoint(layer, x, "
                    "use_reentrant=False), or model.gradient_checkpointing_enable() on a "
                    "Hugging Face model.",
                [TRAINER_HUGGING_FACE] = "Set gradient_checkpointing=True in TrainingArguments."}};

void advise_on_checkpoints(const struct adviser *adviser) {
    const struct layer_findings *layers = &adviser->findings->layers;
    struct advice *advice =
        layers->segments > 0
            ? adviser_add_remedy(adviser, &remedy_checkpointing, need_when_checkpointed(adviser))
            : NULL;
    if (advice == NULL) {
        return;
    }
    double computing_ns =
        adviser->findings->steady.step_ns * findings_steady_speed(adviser->findings);
    bool is_slower = advice->saved_ns > 0 && advice->saved_ns < FORWARD_SHARE * computing_ns;
    advice->priority = is_slower ? PRIORITY_LOW : advice->priority;
    EVIDENCE(advice,
             "%zu layers keep %s of activations for the backward pass. Recomputing "
             "costs about one more forward pass%s.",
             layers->list->count, SIZE(layers->activation_bytes),
             is_slower ? ", which is more time than checkpointing saves in this job, so it is "
                         "worth doing only to reduce the use of host memory"
                       : "");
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
        adviser->findings->roles.kind == JOB_INFERENCE ||
        !adviser->findings->roles.is_known[ROLE_PARAMETER] || run_died_of_shortage(adviser->run)) {
        return;
    }
    struct advice *advice = adviser_add_saving(
        adviser, "zero", "Shard the model's state",
        findings_need_when_sharded(adviser->findings, adviser->run, gpus, stage));
    advice->priority = here ? PRIORITY_HIGH : PRIORITY_LOW;
    advice->cards_to_get = here ? 0 : (unsigned)gpus;
    EVIDENCE(advice,
             "Parameters, gradients and optimizer state take %s. At ZeRO stage %d, each of %" PRIu64
             " GPUs holds %s of them, and the job fits without offload.",
             SIZE(zero_stage(sharding->whole, 1, 0).bytes_per_device), stage, gpus,
             SIZE(zero_stage(sharding->whole, gpus, stage).bytes_per_device));
    CHANGE(advice, "On %" PRIu64 " GPUs, %s.", gpus, changes[stage]);
}

/* Returns whether a fused optimizer could help. An optimizer other than Adam that already updates
 * one tensor at a time has nothing to gain. Adafactor and Muon are examples, and have no fused
 * form. */
static bool may_fuse(const struct adviser *adviser) {
    const struct roles *roles = &adviser->run->profile->roles;
    const uint64_t *bytes = adviser->findings->roles.bytes;
    return adviser->findings->roles.is_known[ROLE_TEMPORARY] && !roles->census.has_master_weights &&
           (roles->update_temporaries.most_bytes >= roles->updated_bytes / 2 ||
            bytes[ROLE_OPTIMIZER] >= roles->updated_bytes / 2 * 3);
}

void advise_on_update(const struct adviser *adviser) {
    static const char *const changes[TRAINERS] = {
        [TRAINER_NONE] = "Pass fused=True to the optimizer, as in "
                         "torch.optim.AdamW(model.parameters(), fused=True). If it has no such "
                         "option, pass foreach=False.",
        [TRAINER_LIGHTNING] = "Pass fused=True to the optimizer in configure_optimizers.",
        [TRAINER_HUGGING_FACE] = "Set optim=\"adamw_torch_fused\" in TrainingArguments."};
    uint64_t update_bytes = adviser->run->profile->roles.update_temporaries.most_bytes;
    uint64_t after_bytes = adviser_need_when_fused(adviser);
    struct advice *advice =
        may_fuse(adviser)
            ? adviser_add_saving(adviser, "fused_optimizer", "Use a fused optimizer", after_bytes)
            : NULL;
    if (advice != NULL) {
        EVIDENCE(advice, "The peak comes in the optimizer's step, which makes %s of temporaries.",
                 SIZE(update_bytes));
        CHANGE(advice, "%s", adviser_for_trainer(adviser, changes));
    }
}
