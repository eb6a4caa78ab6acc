#include "core/profile/allocations/model_calls.h"

enum { GATE_PROBES = 4 };

static uint32_t check_of(uint64_t context) {
    return (uint32_t)(context >> 32) | 1;
}

/* Linear probing. Returns the slot that holds this gate, or a free slot, or else the slot of
 * another gate that is to be overwritten. */
static size_t slot_of(const struct model_calls *calls, uint64_t context) {
    for (size_t probe = 0; probe < GATE_PROBES; probe++) {
        size_t slot = (context + probe) % GATES;
        if (calls->gates[slot] == 0 || calls->gates[slot] == check_of(context)) {
            return slot;
        }
    }
    return context % GATES;
}

bool model_calls_has_gate(const struct model_calls *calls, uint64_t context) {
    return !calls->has_given_up && calls->gates[slot_of(calls, context)] == check_of(context);
}

/* Two calls in a row may have the same identity. The second is recognised when execution returns to
 * the position at which the first call began. */
bool model_calls_see(struct model_calls *calls, const struct call_sighting *sighting) {
    bool is_at_start = sighting->position == calls->position;
    bool begins = sighting->model != NULL &&
                  (!calls->is_in_call || sighting->identity != calls->identity ||
                   (is_at_start && (calls->has_moved || sighting->is_one_operator)));
    calls->is_in_call = sighting->model != NULL;
    calls->has_moved = !begins && (calls->has_moved || !is_at_start);
    if (begins) {
        calls->identity = sighting->identity;
        calls->position = sighting->position;
    }
    if (begins && calls->asking_context != 0) {
        calls->gates[slot_of(calls, calls->asking_context)] = check_of(calls->asking_context);
    }
    return begins;
}

/* The *pacer* is the phase whose turns count the rounds. A text encoder may take two turns for each
 * image, one for the prompt and one for the negative prompt. So a model that repeats after at most
 * half as many turns as the pacer has had becomes the new pacer. */
bool model_calls_add(struct model_calls *calls, uint8_t phase) {
    calls->count++;
    if (phase == calls->phase) {
        calls->calls_in_turn++;
        return false;
    }
    calls->phase = phase;
    calls->calls_in_turn = 1;
    uint64_t turns = ++calls->turns[phase];
    if (turns > 1 && (calls->pacer == 0 || 2 * turns <= calls->turns[calls->pacer])) {
        calls->pacer = phase;
        return true;
    }
    return calls->pacer == 0;
}
