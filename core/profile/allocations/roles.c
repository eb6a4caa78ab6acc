#include "core/profile/allocations/roles.h"

#include <stdlib.h>
#include <string.h>
#include <utlist.h>

/* A kernel's output is assumed to be allocated at most FRESH_LAUNCHES before the launch that writes
 * it. A computed buffer may count as a parameter once it is more than OLD_LAUNCHES old. */
enum { FRESH_LAUNCHES = 4, OLD_LAUNCHES = 512 };

static void gauge_add(struct gauge *gauge, const struct buffer *buffer) {
    gauge->bytes += buffer_bytes(buffer);
    gauge->most_bytes = MAX(gauge->most_bytes, gauge->bytes);
}

static bool lived_most_of_the_run(const struct buffers *buffers, const struct buffer *buffer) {
    return 2 * buffer->born_launch <= buffers->now.launch;
}

/* Returns whether the buffer looks like input data. Data that stays on the GPU is used just as a
 * frozen weight is, so only its origin distinguishes the two. */
static bool is_data(const struct buffer *buffer) {
    return buffer->origin == ORIGIN_PROGRAM && !buffer->is_weight_operand;
}

static bool is_short_lived(enum role role) {
    return role == ROLE_ACTIVATION || role == ROLE_TEMPORARY;
}

void roles_born(struct roles *roles, struct buffer *buffer) {
    DL_APPEND(roles->young, buffer);
}

void roles_placed(struct buffers *buffers, struct buffer *buffer) {
    if (buffer->origin == ORIGIN_MODULE && !buffer->born_in_backward) {
        buffers_set_role(buffers, buffer, ROLE_PARAMETER);
    }
}

/* Returns whether a buffer with this birth context has been mistaken for a gradient before. */
static bool is_stray(const struct roles *roles, const struct buffer *buffer) {
    for (size_t i = 0; i < MIN(roles->stray_count, STRAYS); i++) {
        if (roles->strays[i] == buffer->context) {
            return true;
        }
    }
    return false;
}

static void note_stray(struct roles *roles, const struct buffer *buffer) {
    if (buffer->role == ROLE_GRADIENT && !is_stray(roles, buffer)) {
        roles->strays[roles->stray_count++ % STRAYS] = buffer->context;
    }
}

/* Returns whether a buffer that has just died was mistaken for a gradient. The signs are that it
 * died before the update, and that the remaining gradients are as large as all trained
 * parameters. */
static bool was_no_gradient(const struct roles *roles, const struct buffers *buffers,
                            const struct buffer *buffer) {
    return buffer->role == ROLE_GRADIENT && !buffer->is_declared && roles_go_by_census(roles) &&
           roles->passes > roles->passes_at_update && !roles->in_backward &&
           buffers->now.bytes[ROLE_GRADIENT] >= roles->census.trained_bytes;
}

/* Adds an activation to its module group's total, once for each fullest forward pass. An activation
 * that outlives a backward pass, as with a chunked loss, is recognised as an activation only when
 * it is freed. */
static void credit_group(struct roles *roles, const struct buffers *buffers,
                         struct buffer *buffer) {
    uint64_t tick = buffers->moments[MOMENT_FULLEST_FORWARD].tick;
    if (buffer->role == ROLE_ACTIVATION && buffer->where.group != 0 && buffer->born_tick <= tick &&
        buffer->credited_tick != tick) {
        buffer->credited_tick = tick;
        roles->group_activation_bytes[buffer->where.group - 1] += buffer_own_bytes(buffer);
    }
}

void roles_died(struct roles *roles, struct buffers *buffers, struct buffer *buffer,
                bool by_backward) {
    if (buffer->prev != NULL) {
        DL_DELETE(roles->young, buffer);
    }
    roles->backward_frees += by_backward;
    roles->weight_copies.bytes -= buffer->is_weight_copy ? buffer_bytes(buffer) : 0;
    roles->update_temporaries.bytes -= buffer->is_update_temporary ? buffer_bytes(buffer) : 0;
    if (was_no_gradient(roles, buffers, buffer)) {
        note_stray(roles, buffer);
        buffers_set_role(buffers, buffer, ROLE_TEMPORARY);
    }
    if (by_backward && (buffer->role != ROLE_GRADIENT || buffer->passes_seen == 0)) {
        bool was_saved = buffer->passes_seen > 0 && !buffer->born_in_backward;
        buffers_set_role(buffers, buffer, was_saved ? ROLE_ACTIVATION : ROLE_TEMPORARY);
        credit_group(roles, buffers, buffer);
    }
    if (buffer->role == ROLE_PARAMETER || buffer->role == ROLE_OPTIMIZER || buffer->weight != 0) {
        DL_APPEND(roles->limbo, buffer);
    } else {
        free(buffer);
    }
}

void roles_empty_limbo(struct roles *roles, struct buffers *buffers) {
    struct buffer *buffer = NULL;
    struct buffer *next = NULL;
    DL_FOREACH_SAFE (roles->limbo, buffer, next) {
        if (buffer->weight != 0 && roles->passes == 0) {
            roles->model.weights[buffer->weight - 1].size_bytes = 0;
        }
        if (buffer->passes_seen < 2 && !lived_most_of_the_run(buffers, buffer)) {
            buffers_set_role(buffers, buffer,
                             buffer->passes_seen > 0 ? ROLE_ACTIVATION : ROLE_TEMPORARY);
        }
        free(buffer);
    }
    roles->limbo = NULL;
}

/* Returns the role of a buffer that has lived to see a second backward pass begin. */
static enum role lasting_role(const struct roles *roles, const struct buffer *buffer) {
    if (buffer->feeds_forward && !buffer->is_derived && !is_data(buffer)) {
        return ROLE_PARAMETER;
    }
    if (buffer->feeds_forward && buffer->is_weight_operand) {
        return ROLE_PARAMETER;
    }
    return buffer->in_update && !buffer->feeds_forward && !roles->knows_state ? ROLE_OPTIMIZER
                                                                              : ROLE_OTHER;
}

void roles_find_layers(const struct roles *roles, struct layer_list *list) {
    if (roles_go_by_census(roles)) {
        census_list_layers(&roles->census, list);
        for (size_t i = 0; i < list->count; i++) {
            list->layers[i].input_bytes = roles->layer_input_bytes[i];
        }
        return;
    }
    model_find_layers(&roles->model, list);
    if (roles->census.has_modules && list->count != roles->census.layer_count) {
        list->count = 0;
    }
}

void roles_dismiss_others(struct roles *roles, struct buffers *buffers, enum role role) {
    roles->knows_state |= role == ROLE_OPTIMIZER;
    for (struct buffer *buffer = buffers_from(buffers, 0); buffer != NULL;
         buffer = buffers_next(buffer)) {
        if (buffer->role != role || buffer->is_declared) {
            continue;
        }
        note_stray(roles, buffer);
        buffers_set_role(buffers, buffer, buffer->passes_seen < 2 ? ROLE_TEMPORARY : ROLE_OTHER);
    }
}

static void add_to_layer(struct roles *roles, const struct buffer *buffer) {
    struct layer_list *list = &roles->layers;
    if (!roles_go_by_census(roles)) {
        model_add_activation(list, buffer->born_tick,
                             buffer->is_derived ? buffer_bytes(buffer) : 0);
    } else if (buffer->where.layer != 0 && buffer->where.layer <= list->count) {
        list->layers[buffer->where.layer - 1].activation_bytes += buffer_bytes(buffer);
    } else {
        list->later_activation_bytes += buffer_bytes(buffer);
    }
}

void roles_begin_backward(struct roles *roles, struct buffers *buffers) {
    bool is_fullest = buffers->moments[MOMENT_FULLEST_FORWARD].tick == buffers->now.tick;
    if (is_fullest) {
        memset(roles->group_activation_bytes, 0, sizeof roles->group_activation_bytes);
    }
    if (roles->passes == 0) {
        model_sort(&roles->model);
        roles_find_layers(roles, &roles->layers);
    }
    struct buffer *buffer = NULL;
    struct buffer *next = NULL;
    DL_FOREACH_SAFE (roles->young, buffer, next) {
        buffer->passes_seen++;
        if (is_short_lived(buffer->role)) {
            buffers_set_role(buffers, buffer,
                             buffer->passes_seen == 1 ? ROLE_ACTIVATION
                                                      : lasting_role(roles, buffer));
        }
        if (roles->passes == 0 && buffer->role == ROLE_ACTIVATION) {
            add_to_layer(roles, buffer);
        }
        if (is_fullest) {
            credit_group(roles, buffers, buffer);
        }
        if (buffer->passes_seen == 2) {
            DL_DELETE(roles->young, buffer);
            buffer->prev = NULL;
        }
    }
    roles->passes++;
    roles->pass_tick = buffers->now.tick;
    roles->in_backward = true;
}

/* Returns whether the buffer may be a gradient bucket: it existed before the backward pass and was
 * used in that pass, but played no part in the forward pass. */
static bool is_bucket(const struct buffer *buffer) {
    return buffer->role == ROLE_ACTIVATION && buffer->used_in_backward && !buffer->is_derived &&
           !buffer->feeds_forward && !is_data(buffer);
}

/* If the buckets are over twice the size of the gradients that were born in the pass, the real
 * gradients are taken to be views of those buckets. */
void roles_end_backward(struct roles *roles, struct buffers *buffers) {
    uint64_t bucket_bytes = 0;
    struct buffer *buffer = NULL;
    DL_FOREACH (roles->young, buffer) {
        if (buffer->born_in_backward && buffer->born_tick > roles->pass_tick &&
            !is_stray(roles, buffer)) {
            buffers_set_role(buffers, buffer, ROLE_GRADIENT);
        }
        bucket_bytes += is_bucket(buffer) ? buffer_bytes(buffer) : 0;
    }
    bool are_views = bucket_bytes > 2 * buffers->now.bytes[ROLE_GRADIENT];
    DL_FOREACH (bucket_bytes > 0 ? roles->young : NULL, buffer) {
        if (is_bucket(buffer)) {
            buffers_set_role(buffers, buffer, are_views ? ROLE_GRADIENT : ROLE_OTHER);
        }
    }
    roles->in_backward = false;
}

/* Notes that the buffer is an input of the first forward pass, and returns whether it was added to
 * the model's weights. A weight's last use before the backward pass sets its order, since an
 * earlier use may have been a broadcast. */
static bool feed_forward(struct roles *roles, struct buffers *buffers, struct buffer *buffer) {
    bool is_old = buffers->now.launch - buffer->born_launch > OLD_LAUNCHES &&
                  lived_most_of_the_run(buffers, buffer);
    buffer->feeds_forward = true;
    if (!is_data(buffer) && (!buffer->is_derived || is_old)) {
        buffers_set_role(buffers, buffer, ROLE_PARAMETER);
    }
    struct model *model = &roles->model;
    bool is_new = buffer->role == ROLE_PARAMETER && buffer->weight == 0 &&
                  model->weight_count < MODEL_WEIGHTS;
    if (is_new) {
        buffer->weight = (uint32_t)++model->weight_count;
    }
    if (buffer->weight != 0) {
        model->weights[buffer->weight - 1] =
            (struct weight){buffer_own_bytes(buffer), ++roles->uses, buffers->now.tick};
    }
    return is_new;
}

/* Returns whether the launch is part of an optimizer's update.
 *
 * Launches in a forward pass are excluded unless their signature has begun an update before. There,
 * a pointer to a gradient can only be a stale word in the kernel's parameters.
 *
 * Adafactor and Muon update a parameter from a temporary. When only that launch is studied, the
 * temporary cannot be traced back to the gradient, so the update is recognised by the launches that
 * lead up to it. */
static bool is_update(const struct roles *roles, const struct buffers *buffers,
                      struct launch_uses uses) {
    if (roles->in_backward || (roles->is_in_forward && !uses.is_updater) ||
        (buffers->now.bytes[ROLE_GRADIENT] == 0 && !roles->knows_state &&
         !roles->census.has_master_weights)) {
        return false;
    }
    for (size_t i = 0; i < uses.count; i++) {
        const struct buffer *buffer = uses.buffers[i];
        if (buffer->role == ROLE_GRADIENT || buffer->role == ROLE_OPTIMIZER ||
            (buffer->in_update && buffer->role != ROLE_PARAMETER)) {
            return true;
        }
    }
    return uses.is_led_to_update;
}

bool roles_count_update(struct roles *roles) {
    if (roles->passes <= roles->passes_at_update) {
        return false;
    }
    roles->passes_per_step = roles->passes - roles->passes_at_update;
    roles->passes_at_update = roles->passes;
    roles->updates++;
    return true;
}

static void see_update(struct roles *roles, struct buffers *buffers, struct buffer *buffer) {
    if (buffer->feeds_forward && !buffer->is_update_temporary && buffer->passes_seen > 0) {
        buffers_set_role(buffers, buffer, ROLE_PARAMETER);
    }
    if (buffer->role == ROLE_PARAMETER || buffer->is_trained) {
        bool counts = !buffer->in_update && buffer->role == ROLE_PARAMETER;
        roles->updated_bytes += counts ? buffer_own_bytes(buffer) : 0;
        if (roles_count_update(roles)) {
            roles->updated_model = buffer->model;
        }
    } else if (buffer->is_declared) {
        return;
    } else if (buffer->role != ROLE_GRADIENT && !roles->knows_state &&
               (!buffer->is_derived || buffer->passes_seen > 0)) {
        buffers_set_role(buffers, buffer, ROLE_OPTIMIZER);
    } else if (buffer->role != ROLE_GRADIENT && !buffer->in_update) {
        buffer->is_update_temporary = true;
        gauge_add(&roles->update_temporaries, buffer);
    }
    buffer->in_update = true;
}

/* Detects autocast's copy of a weight. Such a copy is an activation, but is tracked apart because
 * it does not grow with the batch. */
static void see_weight_copy(struct roles *roles, struct buffer *source, struct buffer *copy) {
    if (source->role == ROLE_PARAMETER && copy->is_derived && !copy->was_used &&
        buffer_bytes(copy) <= buffer_bytes(source)) {
        copy->is_weight_copy = true;
        gauge_add(&roles->weight_copies, copy);
    }
}

uint64_t roles_see_launch(struct roles *roles, struct buffers *buffers, struct launch_uses uses) {
    uint64_t oldest_tick = UINT64_MAX;
    uint64_t youngest_tick = 0;
    for (size_t i = 0; i < uses.count && uses.is_kernel; i++) {
        oldest_tick = MIN(oldest_tick, uses.buffers[i]->born_tick);
        youngest_tick = MAX(youngest_tick, uses.buffers[i]->born_tick);
    }
    bool updates = is_update(roles, buffers, uses);
    uint64_t learnt_launch = UINT64_MAX;
    for (size_t i = 0; i < uses.count; i++) {
        struct buffer *buffer = uses.buffers[i];
        buffer->is_derived |= !buffer->was_used && buffer->born_tick > oldest_tick &&
                              buffers->now.launch - buffer->born_launch <= FRESH_LAUNCHES;
        buffer->used_in_backward |= uses.by_backward;
        if (updates) {
            see_update(roles, buffers, buffer);
        } else if (roles->passes == 0 && buffer->born_tick < youngest_tick &&
                   feed_forward(roles, buffers, buffer)) {
            learnt_launch = MIN(learnt_launch, buffer->born_launch);
        }
    }
    if (uses.count == 2 && !updates && !uses.by_backward) {
        see_weight_copy(roles, uses.buffers[0], uses.buffers[1]);
        see_weight_copy(roles, uses.buffers[1], uses.buffers[0]);
    }
    for (size_t i = 0; i < uses.count; i++) {
        uses.buffers[i]->was_used = true;
    }
    return learnt_launch;
}
