/* Advice to train low-rank adapters (LoRA) instead of the weights. */
#include "core/profile/advice/adviser.h"

/* For a model that overflows a card, adapters of rank 16 are about this share of its matrices. */
#define ADAPTER_SHARE 0.015

const struct remedy remedy_lora = {
    .id = "lora",
    .title = "Fine-tune with LoRA",
    .alters_results = true,
    .changes = {[TRAINER_NONE] = "If the model is pretrained, set model = "
                                 "peft.get_peft_model(model, peft.LoraConfig(r=16, "
                                 "target_modules=\"all-linear\"), autocast_adapter_dtype=False) "
                                 "before making the optimizer."}};

/* LoRA applies if trained matrices are over half of the layers' bytes, and over a third of all
 * trained bytes. Adapters are matrices too, so a job that already uses LoRA fails only the first of
 * these two conditions. */
bool adviser_can_use_lora(const struct adviser *adviser) {
    const struct census *census = adviser_census(adviser);
    if (census == NULL || census->has_master_weights) {
        return false;
    }
    uint64_t layer_bytes = 0;
    for (size_t i = 0; i < census->layer_count; i++) {
        layer_bytes += census->layer_bytes[i];
    }
    return census->matrices.bytes - census->frozen_matrices.bytes >
           MAX(layer_bytes / 2, census->trained_bytes / 3);
}

static uint64_t bytes_without_state(const struct snapshot *snapshot) {
    return saturating_sub(snapshot->buffer_bytes + snapshot->bytes[ROLE_UNMANAGED],
                          snapshot->bytes[ROLE_GRADIENT] + snapshot->bytes[ROLE_OPTIMIZER]);
}

/* With LoRA few gradients accumulate, so a backward pass peaks near its start. None of the recorded
 * moments may lie there, so the time series is searched too. The optimizer's temporaries disappear
 * along with its state. */
static uint64_t need_with_lora(const struct adviser *adviser, const struct census *census) {
    const struct buffers *buffers = &adviser->run->profile->buffers;
    const struct snapshot *forward = &buffers->moments[MOMENT_FULLEST_FORWARD];
    const struct snapshot *backward = &buffers->moments[MOMENT_FULLEST_BACKWARD];
    uint64_t bytes = MAX(bytes_without_state(forward), bytes_without_state(backward));
    if (buffers->moments[MOMENT_PEAK].tick != buffers->moments[MOMENT_FULLEST_UPDATE].tick) {
        bytes = MAX(bytes, bytes_without_state(&buffers->moments[MOMENT_PEAK]));
    }
    for (size_t i = 0; i <= buffers->series.count && i < SERIES_SAMPLES; i++) {
        const struct snapshot *sample = &buffers->series.samples[i].fullest;
        if (sample->bytes[ROLE_ACTIVATION] > forward->bytes[ROLE_ACTIVATION] / 2) {
            bytes = MAX(bytes, bytes_without_state(sample));
        }
    }
    const uint64_t *roles = adviser->findings->roles.bytes;
    double copies =
        1 + (double)(roles[ROLE_GRADIENT] + roles[ROLE_OPTIMIZER]) / (double)census->trained_bytes;
    return bytes + (uint64_t)(copies * ADAPTER_SHARE * (double)census->matrices.bytes);
}

void advise_on_lora(const struct adviser *adviser) {
    const struct role_findings *roles = &adviser->findings->roles;
    struct advice *advice =
        roles->kind == JOB_TRAINING && adviser_can_use_lora(adviser)
            ? adviser_add_remedy(adviser, &remedy_lora,
                                 need_with_lora(adviser, adviser_census(adviser)))
            : NULL;
    if (advice != NULL) {
        EVIDENCE(
            advice,
            "Gradients take %s, and the optimizer's state %s. LoRA freezes the weights and "
            "trains small adapters, which need little of either. It suits fine-tuning, and not "
            "training from scratch.",
            SIZE(roles->bytes[ROLE_GRADIENT]), SIZE(roles->bytes[ROLE_OPTIMIZER]));
    }
}
