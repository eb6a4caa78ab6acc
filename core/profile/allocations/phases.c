#include "core/profile/allocations/phases.h"

#include <stdio.h>
#include <string.h>

uint8_t phases_find(struct phases *phases, const char *model, enum activity activity) {
    for (uint8_t i = PHASE_SETUP + 1; i <= phases->last; i++) {
        if (phases->all[i].activity == activity && strcmp(phases->all[i].model, model) == 0) {
            return i;
        }
    }
    phases->last = MIN(phases->last + 1, PHASE_OTHER);
    if (phases->last < PHASE_OTHER) {
        snprintf(phases->all[phases->last].model, MODEL_NAME_BYTES, "%s", model);
        phases->all[phases->last].activity = activity;
    }
    return phases->last;
}

void phases_cut(struct phases *phases, uint64_t live_bytes) {
    if (!phases->has_run) {
        return;
    }
    struct phase *phase = &phases->all[phases->current];
    phase->entries_from[phases->previous] += phases->previous != phases->current;
    phase->peak_bytes = MAX(phase->peak_bytes, phases->peak_bytes);
    phases->unmarked |= UINT64_C(1) << phases->current;
    phases->is_mark_due = true;
    phases->previous = phases->current;
    phases->peak_bytes = live_bytes;
    phases->has_run = false;
}

void phases_assign(struct phases *phases, uint8_t phase) {
    phases->current = phase;
    if (phases->all[phase].activity == ACTIVITY_LEARNING) {
        phases->learning = phase;
        phases->has_learnt = true;
    }
}

/* A model whose first part is frozen does not show at the start of its call that it is being
 * trained. So if no stretch since the last backward pass has been ACTIVITY_LEARNING, this backward
 * pass is taken to belong to the model of the open stretch. */
void phases_begin_backward(struct phases *phases, uint64_t live_bytes) {
    const struct phase *open = &phases->all[phases->current];
    if (phases->last == PHASE_SETUP || open->activity == ACTIVITY_LEARNING) {
        phases->has_learnt = false;
        return;
    }
    if (phases->has_learnt) {
        phases_cut(phases, live_bytes);
        phases_assign(phases, phases->learning);
    } else {
        phases_assign(phases, phases_find(phases, open->model, ACTIVITY_LEARNING));
    }
    phases->has_learnt = false;
}

uint8_t phases_mark(struct phases *phases, uint64_t traffic_bytes) {
    uint64_t open = phases->is_mark_due ? 0 : UINT64_C(1) << phases->current;
    uint64_t unmarked = phases->unmarked | open;
    uint8_t phase = (uint8_t)__builtin_ctzll(unmarked);
    for (size_t i = 0; (unmarked & (unmarked - 1)) != 0 && i < PHASES; i++) {
        phases->all[i].is_mixed |= (unmarked >> i & 1) != 0;
    }
    phases->all[phase].traffic_bytes += traffic_bytes - phases->marked_traffic_bytes;
    phases->marked_traffic_bytes = traffic_bytes;
    phases->unmarked = 0;
    return phase;
}
