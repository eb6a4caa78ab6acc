/* Examines the PyTorch modules and optimizers that frames.c finds on Python's stack. The survey
 * keeps the roster of models (roster.h) up to date, identifies the model and the layer that are
 * running, and decides when to take a *census*: a count of the tensors that all models and
 * optimizers hold (core/profile/allocations/census.h).
 *
 * Reading Python's objects is slow, so the survey keeps within a budget of the job's time.
 * survey_calls follows the rules of objects.h. */
#ifndef MEMSHIM_SHIM_PROFILER_PYTHON_SURVEY_H
#define MEMSHIM_SHIM_PROFILER_PYTHON_SURVEY_H

#include "core/profile/allocations/model_calls.h"
#include "core/profile/allocations/sites.h"

/* The Python frames of the calls that are in progress. Start with {0}. */
struct calls {
    size_t module_count;
    /* The modules' calls, innermost first. If some do not fit, the last entry is still the
     * outermost call. */
    void *modules[32];
    void *optimizer; /* the call of an optimizer's step(), or NULL */
    /* The outermost frame in copy.deepcopy, and the outermost call of Module.to, cuda or to_empty.
     * Each is NULL if there is none. */
    void *copying, *moving;
    bool is_generating;    /* the generate method of transformers is running */
    uint32_t closure_line; /* the current line in the step() of L-BFGS, or 0 */
};

/* Starts the clock against which the time budgets are measured. */
void survey_start(void);
/* Takes a census if one is due. Fills in the module group and the layer of `place`, and describes
 * the current call of a model in `sighting`. */
void survey_calls(const struct calls *calls, struct python_place *place,
                  struct call_sighting *sighting);
/* Charges `spent_ns` to the time budget for stack readings whose only purpose is to follow the
 * models' calls. Returns whether the budget allows more such readings. */
bool survey_can_follow_calls(uint64_t spent_ns);

#endif
