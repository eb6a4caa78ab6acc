#include "core/profile/allocations/profile.h"

#include <stdlib.h>
#include <string.h>
#include <utlist.h>

enum {
    /* Launches are studied for this many launches after the last new discovery. */
    QUIET_LAUNCHES = 2048,
    /* Training is studied until this many updates, or at most MOST_STUDIED_PASSES backward
     * passes. */
    STUDIED_UPDATES = 2,
    MOST_STUDIED_PASSES = 256,
    /* Memory counts as having grown once it exceeds the known size by 1/64. */
    GROWTH_DIVISOR = 64,
    /* Each launch shifts the context hash by this many bits, so the last eight launches determine
     * it. */
    CONTEXT_SHIFT = 8,
    /* Searches for a repeating step take place at doubling launch numbers, from this one up. */
    FIRST_STEP_SEARCH = 64,
};

struct snapshot profile_now(const struct profile *profile) {
    struct snapshot now = profile->buffers.now;
    uint64_t reserved_bytes = 0;
    for (int device = 0; device < MAX_DEVICES && profile->has_tensors; device++) {
        reserved_bytes += profile->reserved_bytes[device];
    }
    reserved_bytes = MAX(MIN(reserved_bytes, *profile->allocated_bytes), now.buffer_bytes);
    now.bytes[ROLE_IDLE_CACHE] = reserved_bytes - now.buffer_bytes;
    now.bytes[ROLE_UNMANAGED] = saturating_sub(*profile->allocated_bytes, reserved_bytes);
    return now;
}

static void keep_if_fuller(const struct profile *profile, struct snapshot *snapshot) {
    if (profile->buffers.now.buffer_bytes > snapshot->buffer_bytes) {
        *snapshot = profile_now(profile);
    }
}

bool profile_is_studying(const struct profile *profile) {
    const struct roles *roles = &profile->roles;
    return profile->buffers.now.launch <= profile->study_until ||
           (roles->passes > 0 && roles->passes <= MOST_STUDIED_PASSES &&
            roles->updates < STUDIED_UPDATES);
}

static bool has_grown(uint64_t *known_bytes, uint64_t bytes) {
    bool grown = bytes > *known_bytes + *known_bytes / GROWTH_DIVISOR;
    *known_bytes = grown ? bytes : *known_bytes;
    return grown;
}

void profile_count_pass(struct profile *profile) {
    const struct roles *roles = &profile->roles;
    profile->steps_ended +=
        !profile->steps_are_marked && roles->passes % MAX(roles->passes_per_step, 1) == 0;
}

static void end_backward(struct profile *profile) {
    struct roles *roles = &profile->roles;
    struct snapshot *moments = profile->buffers.moments;
    roles_end_backward(roles, &profile->buffers);
    roles->is_in_forward = profile->is_updating = false;
    profile->unknown_graphs_at_pass = profile->unknown_graphs;
    moments[MOMENT_LAST_BACKWARD] = profile_now(profile);
    if (has_grown(&profile->grown_gradient_bytes,
                  moments[MOMENT_LAST_BACKWARD].bytes[ROLE_GRADIENT])) {
        profile->study_until = profile->buffers.now.launch + QUIET_LAUNCHES;
        moments[MOMENT_MOST_GRADIENTS] = moments[MOMENT_LAST_BACKWARD];
    }
    /* Whatever was counted before the first pass, such as a loop over layers, was not a step. */
    if (!profile->steps_are_marked && roles->passes == 1) {
        profile->step_rule++;
        profile->steps_ended = 0;
    }
    profile_count_pass(profile);
}

/* Detects the start and the end of a backward pass from which thread is active. A pass begins with
 * activity on an autograd thread. The thread that called backward() blocks until the pass is over,
 * so activity on the leader ends the pass. Other threads, such as a data loader's, show nothing. */
static void take_turn(struct profile *profile, const struct worker *worker) {
    if (worker->runs_backward && !profile->roles.in_backward) {
        keep_if_fuller(profile, &profile->buffers.moments[MOMENT_FULLEST_FORWARD]);
        roles_begin_backward(&profile->roles, &profile->buffers);
        phases_begin_backward(&profile->phases, profile->buffers.now.buffer_bytes);
    } else if (profile->roles.in_backward && worker->id == profile->leader) {
        end_backward(profile);
    }
}

static void stop_waiting(struct profile *profile, struct buffer *buffer) {
    if (buffer->prev_waiting != NULL) {
        DL_DELETE2(profile->waiting, buffer, prev_waiting, next_waiting);
        buffer->prev_waiting = NULL;
    }
}

/* Handles a buffer's death. roles_died takes over the record. */
static void bury(struct profile *profile, struct buffer *buffer, bool by_backward) {
    for (size_t i = 0; buffer->is_named && i < profile->name_count; i++) {
        if (profile->names[i].start == buffer->start) {
            profile->names[i] = profile_named(profile, i);
            profile->names[i].start = 0;
        }
    }
    stop_waiting(profile, buffer);
    buffers_remove(&profile->buffers, buffer);
    roles_died(&profile->roles, &profile->buffers, buffer, by_backward);
}

static void bury_within(struct profile *profile, uint64_t start, uint64_t end) {
    for (struct buffer *buffer = buffers_from(&profile->buffers, start);
         buffer != NULL && buffer->start < end; buffer = buffers_from(&profile->buffers, start)) {
        bury(profile, buffer, false);
    }
}

void profile_switch_to_tensors(struct profile *profile) {
    uint64_t launch = profile->buffers.now.launch;
    bury_within(profile, 0, UINT64_MAX);
    roles_empty_limbo(&profile->roles, &profile->buffers);
    memset(&profile->buffers, 0, sizeof profile->buffers);
    profile->buffers.now.launch = launch;
    sites_clear(&profile->sites);
    profile->grown_bytes = profile->step_peak_bytes = profile->phases.peak_bytes = 0;
    profile->has_tensors = true;
}

uint64_t profile_next_context(struct profile *profile, struct worker *worker, uint64_t size_bytes) {
    uint64_t magnitude = (uint64_t)__builtin_clzll(size_bytes | 1);
    take_turn(profile, worker);
    return hash_mix(hash_mix(profile->context, profile->births_since_launch++),
                    magnitude << 1 | worker->runs_backward);
}

static void note_growth(struct profile *profile) {
    struct buffers *buffers = &profile->buffers;
    keep_if_fuller(profile, &buffers->moments[MOMENT_PEAK]);
    keep_if_fuller(profile, series_open(&buffers->series));
    if (profile->roles.in_backward) {
        keep_if_fuller(profile, &buffers->moments[MOMENT_FULLEST_BACKWARD]);
    } else if (profile->roles.update_temporaries.bytes > 0) {
        keep_if_fuller(profile, &buffers->moments[MOMENT_FULLEST_UPDATE]);
    }
    profile->step_peak_bytes = MAX(profile->step_peak_bytes, buffers->now.buffer_bytes);
    profile->phases.peak_bytes = MAX(profile->phases.peak_bytes, buffers->now.buffer_bytes);
    if (has_grown(&profile->grown_bytes, buffers->now.buffer_bytes)) {
        profile->grown_launch = buffers->now.launch;
        profile->study_until = buffers->now.launch + QUIET_LAUNCHES;
    }
}

void profile_born(struct profile *profile, const struct worker *worker, struct birth birth) {
    struct buffer *buffer = malloc(sizeof *buffer);
    if (buffer == NULL) {
        profile->is_incomplete = true;
        return;
    }
    *buffer = (struct buffer){.start = birth.start,
                              .end = birth.start + birth.size_bytes,
                              .born_launch = profile->buffers.now.launch,
                              .site = birth.site,
                              .role = ROLE_TEMPORARY,
                              .origin = birth.origin,
                              .where.group = birth.group,
                              .context = (uint32_t)birth.context,
                              .born_in_backward = worker->runs_backward};
    bury_within(profile, buffer->start, buffer->end);
    struct site *site = birth.site;
    site->births++;
    if (birth.stack != NULL && birth.size_bytes > site->largest_bytes) {
        profile->displaced = (__typeof__(profile->displaced)){
            site, profile->buffers.now.tick + 1, site->largest_bytes, site->stack, site->role};
        site->largest_bytes = birth.size_bytes;
        site->stack = *birth.stack;
        site_set_role(site, buffer->role);
    }
    if (site == &profile->sites.all[SITE_WAITING + worker->runs_backward]) {
        DL_APPEND2(profile->waiting, buffer, prev_waiting, next_waiting);
    }
    buffers_add(&profile->buffers, buffer);
    roles_born(&profile->roles, buffer);
    note_growth(profile);
    roles_placed(&profile->buffers, buffer);
}

void profile_freed(struct profile *profile, const struct worker *worker, uint64_t start) {
    struct buffer *buffer = buffers_find(&profile->buffers, start);
    struct snapshot *last = &profile->buffers.moments[MOMENT_LAST_LAUNCH];
    if (buffer == NULL || buffer->start != start) {
        return;
    }
    if (!worker->runs_backward) {
        take_turn(profile, worker);
    }
    if (last->tick == 0 || last->launch != profile->buffers.now.launch) {
        *last = profile_now(profile);
    }
    bury(profile, buffer, worker->runs_backward);
}

void profile_place_waiting(struct profile *profile, const struct python_place *place) {
    struct site *heirs[2];
    sites_resolve(&profile->sites, place, profile->buffers.moments[MOMENT_PEAK].tick, heirs);
    profile->displaced.site = NULL;
    profile->zero_stage = MAX(profile->zero_stage, place->zero_stage);
    profile->trainer = MAX(profile->trainer, place->trainer);
    profile->roles.is_sharded = profile->zero_stage == 3;
    profile->roles.is_in_forward = place->is_in_module;
    if (place->where.layer != 0 && profile->roles.passes == 0) {
        profile->roles.layer_input_bytes[place->where.layer - 1] = place->layer_input_bytes;
    }
    while (profile->waiting != NULL) {
        struct buffer *buffer = profile->waiting;
        stop_waiting(profile, buffer);
        buffer->site = heirs[buffer->born_in_backward];
        buffer->origin = place->origin;
        buffer->where = place->where;
        roles_placed(&profile->buffers, buffer);
    }
}

/* Sees to it that `step_finder` holds this launch and all the earlier ones. */
static void record_launch(struct profile *profile, uint32_t signature,
                          struct steps *pagers_finder) {
    struct steps *own = &profile->own_finder;
    if (profile->step_finder == NULL) {
        profile->step_finder = pagers_finder ?: own;
    }
    if (profile->step_finder == pagers_finder) {
        return;
    }
    if (profile->step_finder != own) {
        steps_copy(own, profile->step_finder);
        profile->step_finder = own;
    }
    steps_add(own, signature, false);
}

/* If the job has no backward passes, no mark_step calls and no visible calls of models, then a step
 * is the stretch of launches that repeats. */
static void follow_repeats(struct profile *profile) {
    uint64_t launch = profile->step_finder->now;
    if (launch >= profile->step_search_at && launch <= STEPS_HISTORY) {
        uint64_t count = 0;
        uint32_t launches = 0;
        profile->step_search_at = MAX(2 * launch, FIRST_STEP_SEARCH);
        steps_summarize(profile->step_finder, &count, &launches);
        profile->step_rule += launches != profile->step_launches;
        profile->steps_ended =
            launches != profile->step_launches ? saturating_sub(count, 1) : profile->steps_ended;
        profile->step_launches = launches;
    }
    if (profile->step_launches != 0 && launch >= profile->step_ends_at) {
        profile->step_ends_at = launch + profile->step_launches;
        profile->steps_ended++;
    }
}

/* Returns whether a launch with the current signature has begun an update before. */
static bool is_updater(const struct profile *profile) {
    for (size_t i = 0; i < MIN(profile->updater_count, UPDATERS); i++) {
        if (profile->updaters[i] == profile->signature) {
            return true;
        }
    }
    return false;
}

bool profile_begin_launch(struct profile *profile, struct worker *worker, uint32_t signature,
                          struct steps *finder) {
    if (!worker->runs_backward && ++worker->launches >= profile->leader_launches) {
        profile->leader = worker->id;
        profile->leader_launches = worker->launches;
    }
    if (profile->roles.limbo != NULL) {
        roles_empty_limbo(&profile->roles, &profile->buffers);
    }
    take_turn(profile, worker);
    profile->buffers.now.launch++;
    profile->context = profile->context << CONTEXT_SHIFT ^ signature;
    profile->births_since_launch = profile->use_count = 0;
    record_launch(profile, signature, finder);
    if (profile->roles.passes == 0 && !profile->steps_are_marked &&
        !profile_steps_are_calls(profile)) {
        follow_repeats(profile);
    }
    profile->is_updating &= signature == profile->signature;
    profile->signature = signature;
    return profile_is_studying(profile) ||
           (profile->roles.passes > profile->roles.passes_at_update &&
            !profile->roles.in_backward && is_updater(profile));
}

static void note_use(struct profile *profile, uint64_t address, bool is_weight_operand) {
    struct buffer *buffer = buffers_find(&profile->buffers, address);
    if (buffer == NULL || (buffer->is_declared && buffer->role == ROLE_OTHER)) {
        return;
    }
    buffer->is_weight_operand |= is_weight_operand && profile->roles.passes == 0;
    if (buffer->named_launch != profile->buffers.now.launch && profile->use_count < PROFILE_USES) {
        buffer->named_launch = profile->buffers.now.launch;
        profile->uses[profile->use_count++] = buffer;
    }
}

/* Notes that some work covers `size_bytes` from `address`, which may reveal a tensor's padding. */
static void measure(struct profile *profile, uint64_t address, uint64_t size_bytes) {
    struct buffer *buffer = profile->has_tensors ? buffers_find(&profile->buffers, address) : NULL;
    if (buffer != NULL) {
        buffers_measure(&profile->buffers, buffer, address + size_bytes - buffer->start);
    }
}

/* The element size is not known, so each size from 1 to 8 bytes is tried. */
static void measure_elements(struct profile *profile, uint64_t address, uint64_t count) {
    for (uint64_t element_bytes = 1; element_bytes <= sizeof(double); element_bytes *= 2) {
        measure(profile, address, count * element_bytes);
    }
}

/* Returns whether the latest eight launches have led up to an update before. */
static bool is_led_to_update(const struct profile *profile) {
    for (size_t i = 0; i < MIN(profile->lead_count, UPDATERS); i++) {
        if (profile->leads[i] == profile->context) {
            return true;
        }
    }
    return false;
}

/* The census finds an optimizer only during that optimizer's first step. Until then, the optimizer
 * is identified by the model that it updates. */
static unsigned maker_of_update(const struct roles *roles) {
    uint16_t model = roles->updated_model;
    unsigned optimizer = model != 0 ? roles->census.models[model - 1].optimizer : 0;
    return optimizer != 0 ? MIN(CENSUS_MODELS + optimizer, UPDATE_MAKERS - 1) : model;
}

static void begin_update(struct profile *profile) {
    uint64_t steps = profile->updates.steps;
    bool is_captured = profile->capture.depth > 0;
    profile->capture.work.has_update |= is_captured;
    updates_add(is_captured ? &profile->capture.updates : &profile->updates,
                maker_of_update(&profile->roles));
    profile->is_updating |= profile->updates.steps > steps;
    if (!is_updater(profile)) {
        profile->updaters[profile->updater_count++ % UPDATERS] = profile->signature;
    }
    if (!is_led_to_update(profile)) {
        profile->leads[profile->lead_count++ % UPDATERS] = profile->context;
    }
}

/* Infers roles from the launch's buffers. Finding a new weight extends the study, but only if the
 * weight was born before memory last grew. Otherwise each new batch, which looks like a new weight,
 * would keep the study going. */
static void weigh_uses(struct profile *profile, const struct worker *worker, bool is_kernel) {
    struct launch_uses uses = {profile->uses,       profile->use_count,
                               is_kernel,           worker->runs_backward,
                               is_updater(profile), is_led_to_update(profile)};
    uint64_t updates = profile->roles.updates;
    if (!profile_goes_by_declarations(profile) &&
        roles_see_launch(&profile->roles, &profile->buffers, uses) <= profile->grown_launch) {
        profile->study_until = profile->buffers.now.launch + QUIET_LAUNCHES;
    }
    if (profile->roles.updates > updates) {
        begin_update(profile);
    }
}

void profile_study_launch(struct profile *profile, const struct worker *worker,
                          const struct footprint *footprint, bool is_kernel) {
    FOR_EACH_TOUCH (touch, footprint) {
        if (touch->use.passes > 0) {
            note_use(profile, touch->start, touch->slot == SLOT_OF_OPERANDS);
        }
        if (touch->size_bytes > 0) {
            measure(profile, touch->start, touch->size_bytes);
        }
        if (touch->elements > 0) {
            measure_elements(profile, touch->start, touch->elements);
        }
    }
    for (size_t i = 0; footprint->elements > 0 && i < profile->use_count; i++) {
        measure_elements(profile, profile->uses[i]->start, footprint->elements);
    }
    weigh_uses(profile, worker, is_kernel);
}
