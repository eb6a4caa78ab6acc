/* Advice to keep activations, weights or optimizer state in fewer bits. */
#include "core/profile/advice/adviser.h"

/* The share of a transformer layer's activations that autocast saves. It is less than half, since
 * normalisations stay in 32 bits. */
#define AUTOCAST_SHARE 0.4
/* The activations of a layer that stay in 32 bits under autocast, in multiples of the layer's
 * input. The true figure ranges from 1, with one LayerNorm, to 5 in Llama. */
#define WIDE_INPUTS_A_LAYER 3

static double share_of(double part, uint64_t whole) {
    return whole > 0 ? part / (double)whole : 0;
}

/* Returns whether most matmul output, by bytes, is 32-bit. */
static bool computes_wide(const struct adviser *adviser) {
    const uint64_t *outputs = adviser->run->profile->matmul_bytes;
    return outputs[true] > outputs[false];
}

/* In training, the saving is reduced by the 16-bit copy of the weights that autocast adds. */
void advise_on_precision(const struct adviser *adviser) {
    static const char *const changes[TRAINERS] = {
        [TRAINER_NONE] = "Run the forward pass under torch.autocast(\"cuda\", torch.bfloat16).",
        [TRAINER_LIGHTNING] = "Pass precision=\"bf16-mixed\" to the Trainer.",
        [TRAINER_HUGGING_FACE] = "Set bf16=True in TrainingArguments."};
    const struct findings *findings = adviser->findings;
    const uint64_t *outputs = adviser->run->profile->matmul_bytes;
    const uint64_t *bytes = findings->roles.bytes;
    bool trains = findings->roles.kind == JOB_TRAINING;
    if (!computes_wide(adviser) || findings->roles.kind == JOB_UNKNOWN ||
        !findings->roles.is_known[ROLE_TEMPORARY]) {
        return;
    }
    uint64_t layer_bytes = findings->layers.activation_bytes ?: bytes[ROLE_ACTIVATION];
    double shares[ROLES] = {[ROLE_PARAMETER] = trains ? 0 : 0.5,
                            [ROLE_ACTIVATION] =
                                trains ? share_of(MAX(AUTOCAST_SHARE * (double)layer_bytes -
                                                          (double)bytes[ROLE_PARAMETER] / 2,
                                                      0),
                                                  bytes[ROLE_ACTIVATION])
                                       : 0.5};
    struct advice *advice = adviser_add_saving(adviser, "precision", "Compute in 16 bits",
                                               adviser_need_without(adviser, shares));
    if (advice != NULL) {
        advice->alters_results = true;
        EVIDENCE(advice,
                 "%d%% of the matmuls' output is 32-bit, and the job has %s of parameters and "
                 "%s of activations.",
                 percent((double)outputs[true] / (double)(outputs[true] + outputs[false])),
                 SIZE(bytes[ROLE_PARAMETER]), SIZE(bytes[ROLE_ACTIVATION]));
        CHANGE(advice, "%s",
               trains ? adviser_for_trainer(adviser, changes) : "model.to(torch.bfloat16)");
    }
}

/* With 16-bit weights, the gradients and any 32-bit optimizer state are halved too. Activations are
 * halved if the job computes in 32 bits. Under autocast they instead lose the copies of the
 * weights, and half of what autocast leaves in 32 bits. */
void advise_on_weights(const struct adviser *adviser) {
    static const char *const changes[TRAINERS] = {
        [TRAINER_NONE] = "Call model.to(torch.bfloat16) before making the optimizer.",
        [TRAINER_LIGHTNING] = "Pass precision=\"bf16-true\" to the Trainer.",
        [TRAINER_HUGGING_FACE] = "Pass dtype=torch.bfloat16 to from_pretrained, and set bf16=True "
                                 "and not fp16 in TrainingArguments."};
    const struct census *census = adviser_census(adviser);
    const struct profile *profile = adviser->run->profile;
    const uint64_t *bytes = adviser->findings->roles.bytes;
    bool trains = adviser->findings->roles.kind == JOB_TRAINING;
    /* DeepSpeed would add master weights, and in inference the advice on precision covers it. */
    if (census == NULL || census->wide_bytes < bytes[ROLE_PARAMETER] / 2 ||
        profile->trainer == TRAINER_DEEPSPEED || (!trains && computes_wide(adviser))) {
        return;
    }
    double trained_share = share_of((double)census->wide_trained_bytes / 2, census->trained_bytes);
    bool follows =
        !census->has_master_weights && census->moments.bytes > 2 * census->moments.elements;
    const struct snapshot *peak = &adviser->findings->peak;
    const struct layer_findings *layers = &adviser->findings->layers;
    double cast_bytes =
        (double)profile->roles.weight_copies.most_bytes +
        MIN(WIDE_INPUTS_A_LAYER * (double)layers->input_bytes, (double)layers->activation_bytes) /
            2;
    double shares[ROLES] = {
        [ROLE_PARAMETER] = share_of((double)census->wide_bytes / 2, bytes[ROLE_PARAMETER]),
        [ROLE_GRADIENT] = trained_share,
        [ROLE_OPTIMIZER] = follows ? trained_share : 0,
        [ROLE_ACTIVATION] =
            computes_wide(adviser) ? 0.5 : share_of(cast_bytes, bytes[ROLE_ACTIVATION]),
        [ROLE_TEMPORARY] =
            computes_wide(adviser) || peak->bytes[ROLE_ACTIVATION] < peak->bytes[ROLE_GRADIENT]
                ? 0.5
                : 0};
    struct advice *advice =
        adviser_add_saving(adviser, "weights_16bit", "Keep the weights in 16 bits",
                           adviser_need_without(adviser, shares));
    if (advice != NULL) {
        advice->alters_results = true;
        EVIDENCE(
            advice, "%s of parameters are 32-bit.%s", SIZE(census->wide_bytes),
            trains && census->wide_trained_bytes > census->wide_bytes / 2
                ? " Their gradients and optimizer state would be halved too. Small updates are "
                  "rounded away in 16 bits, so compare the losses."
                : "");
        CHANGE(advice, "%s",
               trains ? adviser_for_trainer(adviser, changes) : "model.to(torch.bfloat16)");
    }
}

/* An 8-bit optimizer also makes no temporaries, which saves more if the peak is in its step. */
void advise_on_state(const struct adviser *adviser) {
    static const char *const changes[TRAINERS] = {
        [TRAINER_NONE] = "Use bitsandbytes.optim.AdamW8bit, or its equivalent for your optimizer.",
        [TRAINER_LIGHTNING] = "Return bitsandbytes.optim.AdamW8bit from configure_optimizers.",
        [TRAINER_HUGGING_FACE] =
            "Install bitsandbytes, and set optim=\"adamw_bnb_8bit\" in TrainingArguments."};
    const struct census *census = adviser_census(adviser);
    const struct snapshot *update = &adviser->run->profile->buffers.moments[MOMENT_FULLEST_UPDATE];
    if (census == NULL || census->moments.bytes == 0 || census->has_master_weights) {
        return;
    }
    double saved_bytes =
        (double)census->moments.bytes - BYTES_IN_8_BITS * (double)census->moments.elements;
    double shares[ROLES] = {
        [ROLE_OPTIMIZER] = share_of(saved_bytes, adviser->findings->roles.bytes[ROLE_OPTIMIZER])};
    uint64_t after_bytes = adviser_need_without(adviser, shares);
    if (update->buffer_bytes == adviser->findings->peak.buffer_bytes) {
        after_bytes = MIN(after_bytes,
                          saturating_sub(adviser_need_when_fused(adviser), (uint64_t)saved_bytes));
    }
    struct advice *advice =
        adviser_add_saving(adviser, "optimizer_8bit", "Use an 8-bit optimizer", after_bytes);
    if (advice != NULL) {
        advice->alters_results = true;
        EVIDENCE(advice, "The optimizer's state takes %s, at %d bits per value.",
                 SIZE(census->moments.bytes),
                 (int)(8 * share_of((double)census->moments.bytes, census->moments.elements)));
        CHANGE(advice, "%s", adviser_for_trainer(adviser, changes));
    }
}

/* The census counts only the matrices of one stack of layers. For several models in inference, the
 * weights that matmuls used stand in, as long as those are most of the parameters. */
static bool goes_by_matmuls(const struct adviser *adviser, const struct census *census) {
    uint64_t used_bytes = adviser->shapes->matrices.bytes;
    size_t called = 0;
    for (size_t i = 0; i < CENSUS_MODELS; i++) {
        called += census->models[i].has_run;
    }
    return adviser->findings->roles.kind == JOB_INFERENCE &&
           (called > 1 || census->layer_count == 0) &&
           used_bytes >
               MAX(census->matrices.bytes, adviser->findings->roles.bytes[ROLE_PARAMETER] / 2);
}

/* A quantised matrix is expanded to 16 bits while it is used, so the saving is reduced by one
 * 16-bit copy of the largest matrix. */
void advise_on_frozen_weights(const struct adviser *adviser) {
    const struct census *census = adviser_census(adviser);
    if (census == NULL) {
        return;
    }
    bool trains = adviser->findings->roles.kind == JOB_TRAINING;
    bool by_matmuls = goes_by_matmuls(adviser, census);
    struct tally matrices = by_matmuls ? adviser->shapes->matrices
                            : trains   ? census->frozen_matrices
                                       : census->matrices;
    uint64_t largest = by_matmuls ? adviser->shapes->largest_matrix : census->largest_matrix;
    double saved_bytes =
        (double)matrices.bytes - BYTES_IN_4_BITS * (double)matrices.elements - 2 * (double)largest;
    double shares[ROLES] = {
        [ROLE_PARAMETER] = share_of(saved_bytes, adviser->findings->roles.bytes[ROLE_PARAMETER])};
    struct advice *advice =
        saved_bytes > 0 ? adviser_add_saving(adviser, "quantize", "Quantise the frozen weights",
                                             adviser_need_without(adviser, shares))
                        : NULL;
    if (advice != NULL) {
        advice->alters_results = true;
        EVIDENCE(advice,
                 "%s of the layers' matrices are never updated. With 4 bits the model's "
                 "outputs change a little.",
                 SIZE(matrices.bytes));
        CHANGE(advice,
               "Pass quantization_config=%s from_pretrained, or replace each "
               "frozen nn.Linear with bitsandbytes.nn.Linear4bit.",
               !trains && adviser_allocates_in(adviser, "/diffusers/")
                   ? "diffusers.PipelineQuantizationConfig(quant_backend=\"bitsandbytes_4bit\", "
                     "quant_kwargs={\"load_in_4bit\": True, \"bnb_4bit_compute_dtype\": "
                     "torch.bfloat16}) to the pipeline's"
                   : "BitsAndBytesConfig(load_in_4bit=True, bnb_4bit_compute_dtype=torch.bfloat16) "
                     "to");
    }
}
