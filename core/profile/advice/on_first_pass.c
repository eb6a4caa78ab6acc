/* Advice for a training job that ran out of memory before its first backward pass was over. The job
 * never reached its peak, so this advice says what the whole pass would take, and gives no figure
 * for the saving. */
#include "core/profile/advice/adviser.h"

/* A layer that keeps activations for a backward pass keeps at least this many times the size of its
 * input. A checkpointed layer keeps only its input. In inference, the KV cache takes up to twice
 * the size of the input. */
enum { LEAST_KEPT_INPUTS = 3 };
/* Cross-entropy's backward pass holds three tensors of the logits' shape, in 32 bits. */
enum { LOSS_BYTES_A_LOGIT = 12 };
/* Training needs three more values for each weight: a gradient and Adam's two moments. */
enum { STATE_A_WEIGHT = 3 };

/* Returns the bytes that each layer added, or 0 if the pass did not reach a second layer. */
static uint64_t kept_bytes_a_layer(const struct layer_growth *growth) {
    return saturating_sub(growth->last_bytes, growth->first_bytes) /
           MAX(growth->last_layer - growth->first_layer, 1);
}

static bool keeps_activations(const struct layer_growth *growth) {
    return growth->input_bytes > 0 &&
           kept_bytes_a_layer(growth) >= LEAST_KEPT_INPUTS * growth->input_bytes;
}

static bool keeps_only_inputs(const struct layer_growth *growth) {
    uint64_t kept_bytes = kept_bytes_a_layer(growth);
    return kept_bytes > growth->input_bytes / 8 * 7 && kept_bytes < growth->input_bytes / 8 * 9;
}

/* A backward pass that runs out of memory is still recorded as having ended, but at a tick after
 * that of the failure. */
bool adviser_died_in_first_pass(const struct run *run, const struct shapes *shapes) {
    const struct roles *roles = &run->profile->roles;
    const struct snapshot *moments = run->profile->buffers.moments;
    if (!run_died_of_shortage(run) || roles->passes > 1) {
        return false;
    }
    if (roles->passes == 0) {
        return roles->census.trained_bytes > 0 &&
               (keeps_activations(&shapes->growth) || keeps_only_inputs(&shapes->growth));
    }
    return moments[MOMENT_LAST_BACKWARD].tick == 0 ||
           moments[MOMENT_LAST_BACKWARD].tick >= moments[MOMENT_OUT_OF_MEMORY].tick;
}

/* Adds the remedy, unless the `size_bytes` that it concerns are less than a quarter of what the job
 * held when it failed. Returns NULL in that case. */
static struct advice *add_if_large(const struct adviser *adviser, const struct remedy *remedy,
                                   uint64_t size_bytes) {
    return size_bytes < adviser->findings->need_bytes / 4
               ? NULL
               : adviser_word_remedy(
                     adviser, remedy,
                     adviser_add(adviser, remedy->id, remedy->title,
                                 remedy->alters_results ? PRIORITY_MEDIUM : PRIORITY_HIGH));
}

static void advise_on_layers(const struct adviser *adviser) {
    const struct layer_growth *growth = &adviser->shapes->growth;
    size_t count = adviser->run->profile->roles.census.layer_count;
    uint64_t each_bytes = kept_bytes_a_layer(growth);
    struct advice *advice = keeps_activations(growth)
                                ? add_if_large(adviser, &remedy_checkpointing, count * each_bytes)
                                : NULL;
    if (advice != NULL) {
        EVIDENCE(advice,
                 "The first forward pass reached layer %" PRIu32
                 " of %zu, and each layer kept %s for "
                 "the backward pass. All the layers together would keep %s, or %s with "
                 "checkpointing. If "
                 "the job does not train, run it under torch.no_grad() instead.",
                 growth->last_layer, count, SIZE(each_bytes), SIZE(count * each_bytes),
                 SIZE(count * growth->input_bytes + each_bytes));
    }
}

/* The job may have failed before its output head ran, so the vocabulary's size comes from the
 * embedding. The embedding has a row for each word, as long as a row of the layers' input. */
static void advise_on_logits(const struct adviser *adviser) {
    const struct layer_growth *growth = &adviser->shapes->growth;
    const struct census *census = &adviser->run->profile->roles.census;
    if (growth->rows == 0 || growth->input_bytes < growth->rows ||
        census->bytes_before_layers < census->largest_bytes) {
        return;
    }
    uint64_t words = census->largest_bytes / (growth->input_bytes / growth->rows);
    uint64_t loss_bytes = LOSS_BYTES_A_LOGIT * growth->rows * words;
    struct advice *advice = add_if_large(adviser, &remedy_chunked_loss, loss_bytes);
    if (advice != NULL) {
        EVIDENCE(advice,
                 "The batch has %" PRIu64 " tokens, and the embedding has %" PRIu64
                 " words. If the "
                 "loss is a plain cross-entropy over those words, its backward pass takes %s.",
                 growth->rows, words, SIZE(loss_bytes));
    }
}

static void advise_on_state_to_come(const struct adviser *adviser) {
    const struct census *census = &adviser->run->profile->roles.census;
    struct advice *advice =
        adviser_can_use_lora(adviser)
            ? add_if_large(adviser, &remedy_lora, STATE_A_WEIGHT * census->trained_bytes)
            : NULL;
    if (advice != NULL) {
        EVIDENCE(advice,
                 "%s of parameters are trained. Their gradients need the same amount of memory, "
                 "and Adam's state would need twice that amount.",
                 SIZE(census->trained_bytes));
    }
}

void advise_on_first_pass(const struct adviser *adviser) {
    advise_on_layers(adviser);
    advise_on_logits(adviser);
    advise_on_state_to_come(adviser);
}
