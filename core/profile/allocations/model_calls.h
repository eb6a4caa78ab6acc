/* Follows the calls of the job's models, and uses those calls to count the steps of inference.
 *
 * Reading Python's stack at each tensor allocation (a *birth*) would be too slow. So when an
 * allocation turns out to begin a call, its context hash is remembered as a *gate*. In later steps
 * Python's stack is read only at gates.
 *
 * With one model, each call is a step. Where models take turns, as in a diffusion pipeline, a step
 * is one round of all the models. The rounds are counted by the phase with the longest cycle. */
#ifndef MEMSHIM_CORE_PROFILE_ALLOCATIONS_MODEL_CALLS_H
#define MEMSHIM_CORE_PROFILE_ALLOCATIONS_MODEL_CALLS_H

#include "core/profile/allocations/phases.h"

enum { GATES = 1024 };

/* What Python's stack says of the call in progress. */
struct call_sighting {
    const char *model; /* its name; NULL outside every model */
    enum activity activity;
    /* Hashes. The identity stays the same within a call, but the next call may have it too. The
     * position is that of the operator within the model. */
    uint64_t identity, position;
    bool is_one_operator; /* the model is one of torch.nn's own, and has no parts */
    bool is_in_compiler;  /* torch.compile is tracing, so the program is not calling the model */
    bool is_reevaluation; /* an optimizer calls its closure again within one step, as L-BFGS does */
};

/* Start with {0}. */
struct model_calls {
    uint32_t gates[GATES];
    uint64_t asking_context; /* of the first birth that waits for Python's answer, or 0 */
    bool is_at_gate;         /* one of those births was at a gate */
    bool has_given_up;       /* reading Python's stack took too long, and has been stopped */

    bool is_in_call;
    bool has_moved;              /* from the position at which that call was first seen */
    uint64_t identity, position; /* of that call */

    uint64_t count;
    uint8_t phase;          /* of the latest call */
    uint64_t calls_in_turn; /* in a row, of that phase */
    uint8_t pacer;          /* the phase that counts the rounds, or 0 until one has come again */
    uint64_t turns[PHASES];
};

bool model_calls_has_gate(const struct model_calls *calls, uint64_t context);
/* Takes what Python's stack showed. Returns whether a call has begun since the last sighting. */
bool model_calls_see(struct model_calls *calls, const struct call_sighting *sighting);
/* Counts a call. Returns whether the definition of a step has changed as a result. */
bool model_calls_add(struct model_calls *calls, uint8_t phase);

/* The number of steps, of which the latest may still be in progress. */
static inline uint64_t model_calls_steps(const struct model_calls *calls) {
    return calls->pacer != 0 ? calls->turns[calls->pacer] : calls->calls_in_turn;
}

#endif
