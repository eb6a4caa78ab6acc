/* Times the program's steps on the GPU's clock. This module places a *mark*, a timed CUDA event, on
 * the program's stream at the first launch and at the ends of steps. Each mark carries the pager's
 * counters at that point. The results go to core/profile/analysis/step_times.h. Both functions need
 * the lock. */
#ifndef MEMSHIM_SHIM_PROFILER_STEP_MARKS_H
#define MEMSHIM_SHIM_PROFILER_STEP_MARKS_H

#include "core/pager/pager.h"

/* Places a mark if one is due. Call this before each launch that is not being captured, and after
 * profiler_study, which may find that a step has ended. */
void step_marks_launch(int device, void *stream);
/* Adds a mark that the GPU has passed to the run's step times. phase_marks_passed calls this. */
span_listener step_marks_passed;

#endif
