/* The parts of profile.h that record facts stated by the program, a library or the census. These
 * facts override what the profile infers. */
#include "core/profile/allocations/profile.h"

#include <stdio.h>
#include <string.h>

bool profile_goes_by_declarations(const struct profile *profile) {
    return profile->declared_roles != 0 && !profile->has_tensors && profile->roles.passes == 0;
}

void profile_declare(struct profile *profile, uint64_t address, enum role role) {
    struct buffers *buffers = &profile->buffers;
    struct buffer *buffer = buffers_find(buffers, address);
    if (buffer == NULL) {
        return;
    }
    struct site *site = buffer->site;
    enum role site_role = site->role;
    buffer->is_declared = false;
    buffers_set_role(buffers, buffer, role);
    buffer->is_declared = true;
    /* A library's workspace says nothing about the source line that happened to trigger its
     * allocation, so the site goes back to describing its previous largest buffer. */
    if (role == ROLE_OTHER && site == profile->displaced.site &&
        buffer->born_tick == profile->displaced.tick) {
        site->largest_bytes = profile->displaced.largest_bytes;
        site->stack = profile->displaced.stack;
        site_set_role(site, profile->displaced.role);
        profile->displaced.site = NULL;
    } else if (role == ROLE_OTHER && site->largest_bytes < buffer_bytes(buffer)) {
        site->role = site_role;
    }
    bool is_first = profile->declared_roles == 0;
    profile->declared_roles |= role != ROLE_OTHER ? 1U << role : 0;
    for (buffer = is_first && profile_goes_by_declarations(profile) ? buffers_from(buffers, 0)
                                                                    : NULL;
         buffer != NULL; buffer = buffers_next(buffer)) {
        buffers_set_role(buffers, buffer, ROLE_TEMPORARY);
    }
}

/* A name that is given again, as in each step, is transferred to the new buffer. */
bool profile_name(struct profile *profile, uint64_t address, const char *name) {
    struct buffer *buffer = buffers_find(&profile->buffers, address);
    size_t index = 0;
    while (index < profile->name_count &&
           strncmp(profile->names[index].name, name, NAME_BYTES - 1) != 0) {
        index++;
    }
    if (buffer != NULL && index < PROFILE_NAMES) {
        buffer->is_named = true;
        profile->names[index].start = buffer->start;
        snprintf(profile->names[index].name, NAME_BYTES, "%s", name);
        profile->name_count = MAX(profile->name_count, index + 1);
    }
    return buffer != NULL;
}

struct named_buffer profile_named(const struct profile *profile, size_t index) {
    struct named_buffer named = profile->names[index];
    const struct buffer *buffer =
        named.start != 0 ? buffers_find(&profile->buffers, named.start) : NULL;
    if (buffer != NULL) {
        named.size_bytes = buffer_bytes(buffer);
        named.moved_bytes = buffer->moved_bytes;
        named.role = buffer->role;
    }
    return named;
}

void profile_mark_step(struct profile *profile) {
    profile->steps_ended = profile->steps_are_marked ? profile->steps_ended + 1 : 1;
    profile->step_rule += !profile->steps_are_marked;
    profile->steps_are_marked = true;
}

/* A role that the program has declared is kept, since buffers_set_role leaves such buffers
 * alone. */
void profile_note_holding(struct profile *profile, uint64_t address, uint64_t size_bytes,
                          enum holding holding, uint16_t model) {
    static const enum role roles[] = {[HOLDS_PARAMETER] = ROLE_PARAMETER,
                                      [HOLDS_TRAINED_PARAMETER] = ROLE_PARAMETER,
                                      [HOLDS_MASTER_WEIGHT] = ROLE_OPTIMIZER,
                                      [HOLDS_GRADIENT] = ROLE_GRADIENT,
                                      [HOLDS_STATE] = ROLE_OPTIMIZER};
    struct buffers *buffers = &profile->buffers;
    struct buffer *buffer = buffers_find(buffers, address);
    if (buffer == NULL || profile->roles.is_sharded || profile_goes_by_declarations(profile)) {
        return;
    }
    buffers_set_role(buffers, buffer, roles[holding]);
    buffer->is_declared = true;
    buffer->model = model ?: buffer->model;
    if (holding == HOLDS_STATE) {
        buffer->site->made_state = true;
        site_set_role(buffer->site, buffer->site->role);
    }
    buffer->is_trained |= holding == HOLDS_TRAINED_PARAMETER || holding == HOLDS_MASTER_WEIGHT;
    if (profile->has_tensors) {
        buffers_measure(buffers, buffer, address + size_bytes - buffer->start);
    }
}

/* Sharded parameters are gathered and dropped throughout a step, and have the size of their shards
 * only while the optimizer runs. The optimizer allocates its state during its first step, so that
 * state may show only in a later census. */
static void keep_shards(struct roles *roles, const struct census *census, bool step_begins) {
    for (size_t i = 0; i < census->group_count; i++) {
        struct shard *shard = &roles->shards[i];
        shard->optimizer_bytes = MAX(shard->optimizer_bytes, census->groups[i].optimizer_bytes);
        roles->has_shard_state |= shard->optimizer_bytes > 0 && !census->has_master_weights;
        if (step_begins) {
            shard->parameter_bytes = census->groups[i].parameter_bytes;
            shard->gradient_bytes = census->groups[i].gradient_bytes;
        }
    }
    roles->has_shards |= step_begins;
}

void profile_take_census(struct profile *profile, const struct census *census, bool step_begins,
                         bool has_gradients, bool has_state) {
    struct roles *roles = &profile->roles;
    roles->census = *census;
    keep_shards(roles, census, step_begins);
    if (has_gradients && !roles->is_sharded) {
        roles_dismiss_others(roles, &profile->buffers, ROLE_GRADIENT);
    }
    if (has_state && !roles->is_sharded) {
        roles_dismiss_others(roles, &profile->buffers, ROLE_OPTIMIZER);
    }
}
