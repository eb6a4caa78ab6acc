#include "core/profile/analysis/shapes.h"

/* A vocabulary is at least this many times as wide as the layers. */
enum { LEAST_WIDENING = 4 };

/* The weights' addresses are kept in a hash set with linear probing. The set is never more than
 * three quarters full. */
static void count_weight(struct shapes *shapes, const struct matmul *matmul) {
    size_t slot = hash_mix(0, matmul->weight) % SHAPES_WEIGHT_SLOTS;
    while (shapes->weights[slot] != 0 && shapes->weights[slot] != matmul->weight) {
        slot = (slot + 1) % SHAPES_WEIGHT_SLOTS;
    }
    if (shapes->weights[slot] == 0 && shapes->weight_count < SHAPES_WEIGHT_SLOTS / 4 * 3 &&
        matmul->weight_bytes >= 2 * matmul->weight_elements) {
        shapes->weights[slot] = matmul->weight;
        shapes->weight_count++;
        shapes->matrices.bytes += matmul->weight_bytes;
        shapes->matrices.elements += matmul->weight_elements;
        shapes->largest_matrix = MAX(shapes->largest_matrix, matmul->weight_elements);
    }
}

/* Updates `working_bytes` for the model that owns `weight`, if there is such a model. */
static void note_work(struct shapes *shapes, const struct snapshot *now,
                      const struct buffer *weight) {
    if (weight != NULL && weight->model != 0) {
        uint64_t *most_bytes = &shapes->working_bytes[weight->model - 1];
        *most_bytes = MAX(*most_bytes, now->buffer_bytes - now->bytes[ROLE_PARAMETER]);
    }
}

/* A layer with a lower number than the last one begins another forward pass. */
static void follow_layers(struct layer_growth *growth, const struct profile *profile,
                          const struct matmul *matmul) {
    const struct buffer *input = buffers_find(&profile->buffers, matmul->input);
    uint32_t layer = input != NULL ? input->where.layer : 0;
    if (layer == 0 || layer == growth->last_layer) {
        return;
    }
    growth->last_bytes = profile->buffers.now.buffer_bytes;
    if (growth->last_layer == 0 || layer < growth->last_layer) {
        growth->first_layer = layer;
        growth->first_bytes = growth->last_bytes;
    }
    growth->last_layer = layer;
    growth->rows = matmul->rows;
    growth->input_bytes = profile->roles.layer_input_bytes[layer - 1];
}

static void see_forward(struct shapes *shapes, const struct profile *profile,
                        const struct matmul *matmul) {
    const struct snapshot *now = &profile->buffers.now;
    const struct buffer *weight = buffers_find(&profile->buffers, matmul->weight);
    bool is_parameter = weight != NULL && weight->role == ROLE_PARAMETER;
    shapes->is_at_loss = (is_parameter || (weight != NULL && weight->is_weight_copy)) &&
                         matmul->output_bytes >= LEAST_WIDENING * matmul->input_bytes;
    shapes->latest = shapes->is_at_loss
                         ? (struct head){*matmul, now->tick,
                                         saturating_sub(now->buffer_bytes, matmul->output_bytes)}
                         : (struct head){0};
    if (profile->roles.passes > 0) {
        return;
    }
    note_work(shapes, now, weight);
    follow_layers(&shapes->growth, profile, matmul);
    if (is_parameter && weight->is_declared) {
        count_weight(shapes, matmul);
    }
}

/* Call this when the backward pass has moved beyond the head. Records the head and the loss's
 * peak. */
static void leave_loss(struct shapes *shapes, const struct snapshot *peak) {
    uint64_t other_bytes = MAX(shapes->largest.other_bytes, shapes->latest.other_bytes);
    if (shapes->latest.matmul.output_bytes > shapes->largest.matmul.output_bytes) {
        shapes->largest = shapes->latest;
    }
    shapes->largest.other_bytes = other_bytes;
    if (peak->tick >= shapes->latest.tick) {
        shapes->loss_peak_bytes = peak->buffer_bytes;
    }
    shapes->is_at_loss = false;
}

/* A program that keeps the model's output has the logits until the backward pass is over. */
static uint64_t kept_logit_bytes(const struct head *head, const struct buffers *buffers) {
    const struct buffer *logits = buffers_find(buffers, head->matmul.output);
    return logits != NULL && logits->born_tick <= head->tick ? buffer_bytes(logits) : 0;
}

/* The matmuls for the head's two gradients each have the gradient of the logits as an operand. */
static void see_backward(struct shapes *shapes, const struct buffers *buffers,
                         const struct matmul *matmul) {
    uint64_t logit_bytes = shapes->latest.matmul.output_bytes;
    if (shapes->is_at_loss &&
        (matmul->input_bytes == logit_bytes || matmul->weight_bytes == logit_bytes)) {
        return;
    }
    if (shapes->is_at_loss) {
        leave_loss(shapes, &buffers->moments[MOMENT_PEAK]);
    }
    shapes->backward_bytes =
        MAX(shapes->backward_bytes,
            buffers->now.buffer_bytes - kept_logit_bytes(&shapes->latest, buffers));
}

void shapes_see_matmul(struct shapes *shapes, const struct profile *profile,
                       const struct matmul *matmul) {
    if (!profile->has_tensors || !profile_is_studying(profile)) {
        return;
    }
    if (profile->roles.in_backward) {
        see_backward(shapes, &profile->buffers, matmul);
    } else {
        see_forward(shapes, profile, matmul);
    }
}

void shapes_see_operand(struct shapes *shapes, const struct profile *profile, uint64_t address) {
    if (profile->roles.passes == 0 && profile_is_studying(profile)) {
        note_work(shapes, &profile->buffers.now, buffers_find(&profile->buffers, address));
    }
}
