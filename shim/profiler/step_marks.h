/* Marks the first launch and the ends of steps on the GPU's clock, for the run's step times. Both
 * functions need the lock. */
#ifndef MEMSHIM_SHIM_PROFILER_STEP_MARKS_H
#define MEMSHIM_SHIM_PROFILER_STEP_MARKS_H

#include "core/pager/pager.h"

/* Before each launch that runs now, once it has been studied. */
void step_marks_launch(int device, void *stream);
span_listener step_marks_passed;

#endif
