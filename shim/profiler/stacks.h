/* Native call stacks. They are taken quickly, and named only for a report. */
#ifndef MEMSHIM_SHIM_PROFILER_STACKS_H
#define MEMSHIM_SHIM_PROFILER_STACKS_H

#include "core/profile/report/report.h"

/* These take the loader's lock, so call them without ours. */
void stacks_start(void);
void stacks_capture(struct stack *stack);

/* Only the thread that writes the report may call the rest. With the lock, it chooses the stacks
 * that the report will show. Without, it looks their frames up. */
void stacks_choose(void);
void stacks_look_up(void);
/* A frame that was not looked up has only its address. */
name_frames stacks_name;

#endif
