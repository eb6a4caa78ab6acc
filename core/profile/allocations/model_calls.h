/* Follows the calls of the job's models for progress.c, and uses those calls to count the steps of
 * inference.
 *
 * Reading Python's stack at each tensor allocation (a *birth*) would be too slow. So when an
 * allocation turns out to begin a call, its context hash (see profile.h) is remembered as a *gate*.
 * Once the call sites are cached and launches are no longer studied, Python's stack is read only at
 * gates.
 *
 * With one model, each call is a step. Where models take turns, as in a diffusion pipeline, a step
 * is one round of all the models. A *turn* is a series of consecutive calls in one phase
 * (phases.h). The rounds are counted by the turns of the phase with the longest cycle. */
#ifndef MEMSHIM_CORE_PROFILE_ALLOCATIONS_MODEL_CALLS_H
#define MEMSHIM_CORE_PROFILE_ALLOCATIONS_MODEL_CALLS_H

#include "core/profile/allocations/phases.h"

enum { GATES = 1024 };

/* What one reading of Python's stack shows about the call in progress. */
struct call_sighting {
    const char *model; /* the model's name; NULL outside every model */
    enum activity activity;
    /* Two hashes of the stack. `identity` stays the same within a call, but the next call may have
     * the same value. `position` identifies the current operator within the model. */
    uint64_t identity, position;
    bool is_one_operator; /* the model is one of torch.nn's own modules, and calls no submodule */
    bool is_in_compiler;  /* torch.compile is tracing, so the program is not calling the model */
    bool is_reevaluation; /* an optimizer calls its closure again within one step, as L-BFGS does */
};

/* Start with {0}. */
struct model_calls {
    uint32_t gates[GATES];   /* a hash set of the gates' contexts; 0 is a free slot */
    uint64_t asking_context; /* the context of the first birth that awaits a stack reading, or 0 */
    bool is_at_gate;         /* one of the births that await a reading was at a gate */
    bool has_given_up;       /* reading Python's stack took too long, and has been stopped */

    bool is_in_call;
    bool has_moved; /* the current call has left the position at which it was first seen */
    uint64_t identity, position; /* the hashes with which the current call was first seen */

    uint64_t count;         /* the number of calls so far */
    uint8_t phase;          /* the phase of the latest call */
    uint64_t calls_in_turn; /* the number of consecutive calls in that phase */
    uint8_t pacer; /* the phase whose turns count the rounds; 0 until a phase has a second turn */
    uint64_t turns[PHASES]; /* the number of turns that each phase has had */
};

/* Returns whether a birth with this context has begun a call before. */
bool model_calls_has_gate(const struct model_calls *calls, uint64_t context);
/* Records one reading of Python's stack. Returns whether a call has begun since the last
 * reading. */
bool model_calls_see(struct model_calls *calls, const struct call_sighting *sighting);
/* Counts a call. Returns whether the definition of a step has changed as a result. */
bool model_calls_add(struct model_calls *calls, uint8_t phase);

/* Returns the number of steps, of which the latest may still be in progress. */
static inline uint64_t model_calls_steps(const struct model_calls *calls) {
    return calls->pacer != 0 ? calls->turns[calls->pacer] : calls->calls_in_turn;
}

#endif
