#include "core/ledger/ledger.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <utlist.h>

enum {
    QUIET_LAUNCHES = 2048,
    STUDIED_UPDATES = 2,
    MOST_STUDIED_PASSES = 256,
    GROWTH_DIVISOR = 64,
    /* Each launch shifts the context this far, so the last eight make it up. */
    CONTEXT_SHIFT = 8,
    FIRST_STEP_SEARCH = 64,
};

struct snapshot ledger_now(const struct ledger *ledger) {
    struct snapshot now = ledger->buffers.now;
    uint64_t reserved_bytes = 0;
    for (int device = 0; device < MAX_DEVICES && ledger->has_tensors; device++) {
        reserved_bytes += ledger->reserved_bytes[device];
    }
    reserved_bytes = MAX(MIN(reserved_bytes, *ledger->allocated_bytes), now.buffer_bytes);
    now.bytes[ROLE_IDLE_CACHE] = reserved_bytes - now.buffer_bytes;
    now.bytes[ROLE_UNMANAGED] = saturating_sub(*ledger->allocated_bytes, reserved_bytes);
    return now;
}

static void keep_if_fuller(const struct ledger *ledger, struct snapshot *snapshot) {
    if (ledger->buffers.now.buffer_bytes > snapshot->buffer_bytes) {
        *snapshot = ledger_now(ledger);
    }
}

bool ledger_is_studying(const struct ledger *ledger) {
    const struct roles *roles = &ledger->roles;
    return ledger->buffers.now.launch <= ledger->study_until ||
           (roles->passes > 0 && roles->passes <= MOST_STUDIED_PASSES &&
            roles->updates < STUDIED_UPDATES);
}

static bool has_grown(uint64_t *known_bytes, uint64_t bytes) {
    bool grown = bytes > *known_bytes + *known_bytes / GROWTH_DIVISOR;
    *known_bytes = grown ? bytes : *known_bytes;
    return grown;
}

static void end_backward(struct ledger *ledger) {
    struct roles *roles = &ledger->roles;
    struct snapshot *moments = ledger->buffers.moments;
    roles_end_backward(roles, &ledger->buffers);
    moments[MOMENT_LAST_BACKWARD] = ledger_now(ledger);
    if (has_grown(&ledger->grown_gradient_bytes,
                  moments[MOMENT_LAST_BACKWARD].bytes[ROLE_GRADIENT])) {
        ledger->study_until = ledger->buffers.now.launch + QUIET_LAUNCHES;
        moments[MOMENT_MOST_GRADIENTS] = moments[MOMENT_LAST_BACKWARD];
    }
    ledger->step_rule += !ledger->steps_are_marked && roles->passes == 1;
    ledger->steps_ended +=
        !ledger->steps_are_marked && roles->passes % MAX(roles->passes_per_step, 1) == 0;
}

/* The thread that called for a backward pass waits until it is over. Others, such as a data
 * loader's, say nothing about it. */
static void take_turn(struct ledger *ledger, const struct worker *worker) {
    if (worker->runs_backward && !ledger->roles.in_backward) {
        keep_if_fuller(ledger, &ledger->buffers.moments[MOMENT_FULLEST_FORWARD]);
        roles_begin_backward(&ledger->roles, &ledger->buffers);
    } else if (ledger->roles.in_backward && worker->id == ledger->leader) {
        end_backward(ledger);
    }
}

static void stop_waiting(struct ledger *ledger, struct buffer *buffer) {
    if (buffer->prev_waiting != NULL) {
        DL_DELETE2(ledger->waiting, buffer, prev_waiting, next_waiting);
        buffer->prev_waiting = NULL;
    }
}

static void bury(struct ledger *ledger, struct buffer *buffer, bool by_backward) {
    for (size_t i = 0; buffer->is_named && i < ledger->name_count; i++) {
        if (ledger->names[i].start == buffer->start) {
            ledger->names[i] = ledger_named(ledger, i);
            ledger->names[i].start = 0;
        }
    }
    stop_waiting(ledger, buffer);
    buffers_remove(&ledger->buffers, buffer);
    roles_died(&ledger->roles, &ledger->buffers, buffer, by_backward);
}

static void bury_within(struct ledger *ledger, uint64_t start, uint64_t end) {
    for (struct buffer *buffer = buffers_from(&ledger->buffers, start);
         buffer != NULL && buffer->start < end; buffer = buffers_from(&ledger->buffers, start)) {
        bury(ledger, buffer, false);
    }
}

void ledger_switch_to_tensors(struct ledger *ledger) {
    uint64_t launch = ledger->buffers.now.launch;
    bury_within(ledger, 0, UINT64_MAX);
    roles_empty_limbo(&ledger->roles, &ledger->buffers);
    memset(&ledger->buffers, 0, sizeof ledger->buffers);
    ledger->buffers.now.launch = launch;
    sites_clear(&ledger->sites);
    ledger->grown_bytes = ledger->step_peak_bytes = 0;
    ledger->has_tensors = true;
}

uint64_t ledger_next_context(struct ledger *ledger, struct worker *worker, uint64_t size_bytes) {
    uint64_t magnitude = (uint64_t)__builtin_clzll(size_bytes | 1);
    take_turn(ledger, worker);
    return hash_mix(hash_mix(ledger->context, ledger->births_since_launch++),
                    magnitude << 1 | worker->runs_backward);
}

static void note_growth(struct ledger *ledger) {
    struct buffers *buffers = &ledger->buffers;
    keep_if_fuller(ledger, &buffers->moments[MOMENT_PEAK]);
    keep_if_fuller(ledger, series_open(&buffers->series));
    if (ledger->roles.in_backward) {
        keep_if_fuller(ledger, &buffers->moments[MOMENT_FULLEST_BACKWARD]);
    }
    ledger->step_peak_bytes = MAX(ledger->step_peak_bytes, buffers->now.buffer_bytes);
    if (has_grown(&ledger->grown_bytes, buffers->now.buffer_bytes)) {
        ledger->grown_launch = buffers->now.launch;
        ledger->study_until = buffers->now.launch + QUIET_LAUNCHES;
    }
}

void ledger_born(struct ledger *ledger, const struct worker *worker, struct birth birth) {
    struct buffer *buffer = malloc(sizeof *buffer);
    if (buffer == NULL) {
        ledger->is_incomplete = true;
        return;
    }
    *buffer = (struct buffer){.start = birth.start,
                              .end = birth.start + birth.size_bytes,
                              .born_launch = ledger->buffers.now.launch,
                              .site = birth.site,
                              .role = ROLE_TEMPORARY,
                              .origin = birth.origin,
                              .born_in_backward = worker->runs_backward};
    bury_within(ledger, buffer->start, buffer->end);
    struct site *site = birth.site;
    site->births++;
    if (birth.stack != NULL && birth.size_bytes > site->largest_bytes) {
        site->largest_bytes = birth.size_bytes;
        site->stack = *birth.stack;
        site->role = buffer->role;
    }
    if (site == &ledger->sites.all[SITE_WAITING + worker->runs_backward]) {
        DL_APPEND2(ledger->waiting, buffer, prev_waiting, next_waiting);
    }
    buffers_add(&ledger->buffers, buffer);
    roles_born(&ledger->roles, buffer);
    note_growth(ledger);
    roles_placed(&ledger->buffers, buffer);
}

void ledger_freed(struct ledger *ledger, const struct worker *worker, uint64_t start) {
    struct buffer *buffer = buffers_find(&ledger->buffers, start);
    struct snapshot *last = &ledger->buffers.moments[MOMENT_LAST_LAUNCH];
    if (buffer == NULL || buffer->start != start) {
        return;
    }
    if (!worker->runs_backward) {
        take_turn(ledger, worker);
    }
    if (last->tick == 0 || last->launch != ledger->buffers.now.launch) {
        *last = ledger_now(ledger);
    }
    bury(ledger, buffer, worker->runs_backward);
}

void ledger_place_waiting(struct ledger *ledger, const struct python_place *place) {
    struct site *heirs[2];
    sites_resolve(&ledger->sites, place, ledger->buffers.moments[MOMENT_PEAK].tick, heirs);
    ledger->zero_stage = MAX(ledger->zero_stage, place->zero_stage);
    while (ledger->waiting != NULL) {
        struct buffer *buffer = ledger->waiting;
        stop_waiting(ledger, buffer);
        buffer->site = heirs[buffer->born_in_backward];
        buffer->origin = place->origin;
        roles_placed(&ledger->buffers, buffer);
    }
}

/* Without backward passes or marks, a step is the stretch of launches that repeats. */
static void follow_repeats(struct ledger *ledger, uint64_t launch) {
    if (launch >= ledger->step_search_at && launch <= STEPS_HISTORY) {
        uint64_t count = 0;
        uint32_t launches = 0;
        ledger->step_search_at = MAX(2 * launch, FIRST_STEP_SEARCH);
        steps_summarize(&ledger->steps, &count, &launches);
        ledger->step_rule += launches != ledger->step_launches;
        ledger->step_launches = launches;
    }
    if (ledger->step_launches != 0 && launch >= ledger->step_ends_at) {
        ledger->step_ends_at = launch + ledger->step_launches;
        ledger->steps_ended++;
    }
}

bool ledger_begin_launch(struct ledger *ledger, struct worker *worker, uint32_t signature) {
    if (!worker->runs_backward && ++worker->launches >= ledger->leader_launches) {
        ledger->leader = worker->id;
        ledger->leader_launches = worker->launches;
    }
    if (ledger->roles.limbo != NULL) {
        roles_empty_limbo(&ledger->roles, &ledger->buffers);
    }
    take_turn(ledger, worker);
    uint64_t launch = ++ledger->buffers.now.launch;
    ledger->context = ledger->context << CONTEXT_SHIFT ^ signature;
    ledger->births_since_launch = ledger->use_count = 0;
    steps_add(&ledger->steps, signature, false);
    if (ledger->roles.passes == 0 && !ledger->steps_are_marked) {
        follow_repeats(ledger, launch);
    }
    return ledger_is_studying(ledger);
}

void ledger_use(struct ledger *ledger, uint64_t address, bool is_weight_operand) {
    struct buffer *buffer = buffers_find(&ledger->buffers, address);
    if (buffer == NULL || (buffer->is_declared && buffer->role == ROLE_OTHER)) {
        return;
    }
    buffer->is_weight_operand |= is_weight_operand && ledger->roles.passes == 0;
    if (buffer->named_launch != ledger->buffers.now.launch && ledger->use_count < LEDGER_USES) {
        buffer->named_launch = ledger->buffers.now.launch;
        ledger->uses[ledger->use_count++] = buffer;
    }
}

void ledger_measure(struct ledger *ledger, uint64_t address, uint64_t size_bytes) {
    struct buffer *buffer = ledger->has_tensors ? buffers_find(&ledger->buffers, address) : NULL;
    if (buffer != NULL) {
        buffers_measure(&ledger->buffers, buffer, address + size_bytes - buffer->start);
    }
}

void ledger_measure_elements(struct ledger *ledger, uint64_t address, uint64_t count) {
    for (uint64_t element_bytes = 1; element_bytes <= sizeof(double); element_bytes *= 2) {
        ledger_measure(ledger, address, count * element_bytes);
    }
}

/* Where there are no lifetimes to go by, what the program says replaces every guess. */
static bool goes_by_declarations(const struct ledger *ledger) {
    return ledger->declared_roles != 0 && !ledger->has_tensors && ledger->roles.passes == 0;
}

/* A new batch looks like a new weight, but was born after memory last grew. */
void ledger_end_launch(struct ledger *ledger, const struct worker *worker, bool is_kernel) {
    struct launch_uses uses = {ledger->uses, ledger->use_count, is_kernel, worker->runs_backward};
    if (!goes_by_declarations(ledger) &&
        roles_see_launch(&ledger->roles, &ledger->buffers, uses) <= ledger->grown_launch) {
        ledger->study_until = ledger->buffers.now.launch + QUIET_LAUNCHES;
    }
}

void ledger_declare(struct ledger *ledger, uint64_t address, enum role role) {
    struct buffers *buffers = &ledger->buffers;
    struct buffer *buffer = buffers_find(buffers, address);
    if (buffer == NULL) {
        return;
    }
    buffer->is_declared = false;
    buffers_set_role(buffers, buffer, role);
    buffer->is_declared = true;
    bool is_first = ledger->declared_roles == 0;
    ledger->declared_roles |= role != ROLE_OTHER ? 1U << role : 0;
    for (buffer = is_first && goes_by_declarations(ledger) ? buffers_from(buffers, 0) : NULL;
         buffer != NULL; buffer = buffers_next(buffer)) {
        buffers_set_role(buffers, buffer, ROLE_TEMPORARY);
    }
}

/* A name that is given again, as in each step, passes to the new buffer. */
bool ledger_name(struct ledger *ledger, uint64_t address, const char *name) {
    struct buffer *buffer = buffers_find(&ledger->buffers, address);
    size_t index = 0;
    while (index < ledger->name_count &&
           strncmp(ledger->names[index].name, name, NAME_BYTES - 1) != 0) {
        index++;
    }
    if (buffer != NULL && index < LEDGER_NAMES) {
        buffer->is_named = true;
        ledger->names[index].start = buffer->start;
        snprintf(ledger->names[index].name, NAME_BYTES, "%s", name);
        ledger->name_count = MAX(ledger->name_count, index + 1);
    }
    return buffer != NULL;
}

struct named_buffer ledger_named(const struct ledger *ledger, size_t index) {
    struct named_buffer named = ledger->names[index];
    const struct buffer *buffer =
        named.start != 0 ? buffers_find(&ledger->buffers, named.start) : NULL;
    if (buffer != NULL) {
        named.size_bytes = buffer_bytes(buffer);
        named.moved_bytes = buffer->moved_bytes;
        named.role = buffer->role;
    }
    return named;
}

void ledger_mark_step(struct ledger *ledger) {
    ledger->steps_ended = ledger->steps_are_marked ? ledger->steps_ended + 1 : 1;
    ledger->step_rule += !ledger->steps_are_marked;
    ledger->steps_are_marked = true;
}
