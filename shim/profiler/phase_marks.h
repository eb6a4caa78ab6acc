/* Marks the ends of the phases' stretches on the GPU's clock. Every function needs the lock.
 *
 * No event can be recorded when the report is written. So a mark is also placed before the program
 * waits for its work, which times the last stretch as far as the program's last wait. */
#ifndef MEMSHIM_SHIM_PROFILER_PHASE_MARKS_H
#define MEMSHIM_SHIM_PROFILER_PHASE_MARKS_H

#include "core/pager/pager.h"

/* Before each launch that runs now. */
void phase_marks_launch(int device, void *stream);
/* Whether work has been launched since the latest mark, in a job that has phases. */
bool phase_marks_are_behind(void);
/* Before a wait. It does nothing unless the latest launch was on this stream. */
void phase_marks_wait(void *stream);
/* Takes the marks of both phases and steps, and passes on the latter. */
span_listener phase_marks_passed;

#endif
