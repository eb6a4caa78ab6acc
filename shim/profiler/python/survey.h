/* Learns from the PyTorch objects on the stack, under the terms of objects.h. */
#ifndef MEMSHIM_SHIM_PROFILER_PYTHON_SURVEY_H
#define MEMSHIM_SHIM_PROFILER_PYTHON_SURVEY_H

#include "core/profile/allocations/model_calls.h"
#include "core/profile/allocations/sites.h"

/* The frames of the calls in progress. Start with {0}. */
struct calls {
    size_t module_count;
    void *modules[32];      /* the innermost first; the last is the outermost, if some do not fit */
    void *optimizer;        /* in its step */
    void *copying, *moving; /* the outermost in copy.deepcopy, and in Module.to or Module.cuda */
    bool is_generating;
    uint32_t closure_line; /* in the step of L-BFGS, or 0 */
};

/* The job's time counts from here. */
void survey_start(void);
/* Takes a census if one is due. Fills in which module and layer the place is in, and what Python's
 * objects show about the current call of a model. */
void survey_calls(const struct calls *calls, struct python_place *place,
                  struct call_sighting *sighting);
/* Adds time that was spent only on following the models' calls. Returns whether the time budget
 * allows following them further. */
bool survey_can_follow_calls(uint64_t spent_ns);

#endif
