/* Implements memshim_analyze_model, which splits a model of equal layers evenly over its devices
 * and chooses activation checkpoints for each device. The formulas are in
 * core/profile/accounting/layers.h. */
#include "core/profile/accounting/layers.h"
#include "core/text.h"
#include "shim/api/errors.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* The defaults of memshim_model. A transformer layer keeps 34sbh bytes of activations, and its
 * input is 2sbh bytes, where s is the sequence length, b the batch size and h the hidden size. The
 * other two defaults are those of mixed-precision training with Adam. */
enum { INPUT_DIVISOR = 17, MIXED_VALUE_BYTES = 2, MIXED_ADAM_BYTES = 12 };

/* Larger models are refused, so that the 64-bit sums below cannot overflow. */
#define MOST_BYTES 0x1p62

/* The sizes of one layer. `state_bytes` covers its weights, gradients and optimizer state.
 * `activation_bytes` and `input_bytes` are for one sample. */
struct sizes {
    uint64_t batch, state_bytes, optimizer_bytes, activation_bytes, input_bytes;
};

/* Returns the activations that `layers` layers keep for one sample, when the layers are
 * checkpointed in `segments` segments. 0 segments means no checkpointing. */
static uint64_t kept_bytes(const struct sizes *sizes, uint64_t layers, uint64_t segments) {
    return segments > 0 ? layers_checkpointed_bytes(layers, segments, sizes->activation_bytes,
                                                    sizes->input_bytes)
                        : layers * sizes->activation_bytes;
}

/* Returns the best number of checkpointed segments, or 0 if checkpointing would save nothing. */
static uint64_t segments_for(const struct sizes *sizes, uint64_t layers) {
    uint64_t segments = layers_best_segments(layers, sizes->activation_bytes, sizes->input_bytes);
    return kept_bytes(sizes, layers, segments) < kept_bytes(sizes, layers, 0) ? segments : 0;
}

static void partition(const memshim_model *model, const struct sizes *sizes,
                      memshim_analysis *analysis) {
    analysis->partition_count = MIN(model->devices, model->layers);
    for (uint32_t device = 0; device < analysis->partition_count; device++) {
        uint64_t first = layers_part_start(model->layers, analysis->partition_count, device);
        uint64_t layers =
            layers_part_start(model->layers, analysis->partition_count, device + 1) - first;
        uint64_t segments = segments_for(sizes, layers);
        analysis->partitions[device] = (memshim_partition){
            device, (uint32_t)first, (uint32_t)(first + layers - 1),
            layers * model->layer_parameters,
            layers * sizes->state_bytes + sizes->batch * kept_bytes(sizes, layers, segments)};
        analysis->peak_bytes = MAX(analysis->peak_bytes, analysis->partitions[device].bytes);
        for (uint64_t segment = 0; segment < segments; segment++) {
            analysis->checkpoint_layers[analysis->checkpoint_count++] =
                (uint32_t)(first + layers_part_start(layers, segments, segment));
        }
    }
}

static void advise(const memshim_model *model, memshim_analysis *analysis) {
    char *text = analysis->advice;
    if (analysis->excess_bytes == 0) {
        bool needs_checkpoints =
            analysis->peak_bytes + analysis->saved_by_checkpoints > model->device_limit_bytes;
        snprintf(text, MEMSHIM_TEXT_BYTES, "It fits%s, with %s to spare on the fullest device.",
                 needs_checkpoints ? " if the listed layers are checkpointed" : "",
                 text_size(model->device_limit_bytes - analysis->peak_bytes).text);
    } else if (analysis->largest_batch > 0) {
        snprintf(text, MEMSHIM_TEXT_BYTES, "Use a batch of %" PRIu64 " or less.",
                 analysis->largest_batch);
    } else {
        snprintf(text, MEMSHIM_TEXT_BYTES, "%s %s from each device to the host.",
                 analysis->excess_bytes <= analysis->saved_by_optimizer_offload
                     ? "Offload the optimizer's state, or let memshim move"
                     : "Use more devices, or let memshim move",
                 text_size(analysis->excess_bytes).text);
    }
}

memshim_status memshim_analyze_model(const memshim_model *model, memshim_analysis *analysis) {
    REQUIRE(model != NULL && analysis != NULL, "the model and the analysis must not be NULL");
    REQUIRE(model->layers >= 1 && model->layers <= MEMSHIM_MAX_LAYERS,
            "the model has %u layers; expected 1 to %d", model->layers, MEMSHIM_MAX_LAYERS);
    REQUIRE(model->devices > 0 && model->layer_parameters > 0 && model->device_limit_bytes > 0,
            "devices, layer_parameters and device_limit_bytes must be above 0");
    uint64_t value_bytes = model->parameter_bytes != 0 ? model->parameter_bytes : MIXED_VALUE_BYTES;
    uint64_t moment_bytes = model->optimizer_bytes != 0 ? model->optimizer_bytes : MIXED_ADAM_BYTES;
    uint64_t batch = MAX(model->batch, 1);
    REQUIRE(model->layers *
                    ((double)model->layer_parameters * (double)(2 * value_bytes + moment_bytes) +
                     (double)batch * ((double)model->layer_activation_bytes +
                                      (double)model->layer_input_bytes)) <
                MOST_BYTES,
            "the model is too large to analyze: its sizes add up to 2^62 bytes or more");
    const struct sizes sizes = {
        batch, model->layer_parameters * (2 * value_bytes + moment_bytes),
        model->layer_parameters * moment_bytes, model->layer_activation_bytes,
        model->layer_input_bytes != 0 ? model->layer_input_bytes
                                      : model->layer_activation_bytes / INPUT_DIVISOR};
    memset(analysis, 0, sizeof *analysis);
    partition(model, &sizes, analysis);

    uint64_t most = (model->layers + analysis->partition_count - 1) / analysis->partition_count;
    uint64_t sample_bytes = kept_bytes(&sizes, most, segments_for(&sizes, most));
    analysis->excess_bytes = saturating_sub(analysis->peak_bytes, model->device_limit_bytes);
    analysis->saved_by_partitions =
        (model->layers - most) * (sizes.state_bytes + batch * sizes.activation_bytes);
    analysis->saved_by_checkpoints = batch * (kept_bytes(&sizes, most, 0) - sample_bytes);
    analysis->saved_by_optimizer_offload = most * sizes.optimizer_bytes;
    if (sample_bytes > 0) {
        analysis->largest_batch =
            saturating_sub(model->device_limit_bytes, most * sizes.state_bytes) / sample_bytes;
    }
    advise(model, analysis);
    return analysis->excess_bytes == 0
               ? MEMSHIM_OK
               : errors_fail(MEMSHIM_DOES_NOT_FIT,
                             "the fullest device needs %s more than its limit of %s. %.100s",
                             text_size(analysis->excess_bytes).text,
                             text_size(model->device_limit_bytes).text, analysis->advice);
}
