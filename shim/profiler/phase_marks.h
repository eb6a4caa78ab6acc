/* Times the job's phases on the GPU's clock. A *phase* is one model with one activity, and a
 * *stretch* is one uninterrupted period in a phase (core/profile/allocations/phases.h). This module
 * places a *mark*, a timed CUDA event, on the program's stream at the end of each stretch. Every
 * function needs the lock.
 *
 * No event can be recorded while the report is being written. So a mark is also placed when the
 * program is about to wait for the stream of its latest launch, and the last stretch is timed up to
 * the program's last wait. */
#ifndef MEMSHIM_SHIM_PROFILER_PHASE_MARKS_H
#define MEMSHIM_SHIM_PROFILER_PHASE_MARKS_H

#include "core/pager/pager.h"

/* Places a mark if a stretch has just ended. Call this before each launch that is not being
 * captured. */
void phase_marks_launch(int device, void *stream);
/* Returns whether the job has phases and has launched work since the last wait was marked. If not,
 * the caller may skip phase_marks_wait. */
bool phase_marks_are_behind(void);
/* Places a mark before the program waits for `stream`, if the latest launch was on that stream. */
void phase_marks_wait(void *stream);
/* The pager calls this with the time of each SPAN_STEP mark that the GPU has passed. A phase's mark
 * is handled here, and a step's mark is forwarded to step_marks_passed. */
span_listener phase_marks_passed;

#endif
