/* Native call stacks, which identify where buffers were allocated. Capturing a stack records only
 * its return addresses, which is fast. Looking up libraries and symbols is slow, so that is done
 * only for the stacks that a report shows. */
#ifndef MEMSHIM_SHIM_PROFILER_STACKS_H
#define MEMSHIM_SHIM_PROFILER_STACKS_H

#include "core/profile/report/report.h"

/* stacks_start loads the unwinder, and stacks_capture records the calling thread's stack. Both may
 * take the dynamic loader's lock, so call them without memshim's lock. */
void stacks_start(void);
void stacks_capture(struct stack *stack);

/* Only the thread that is writing the report may call the remaining functions.
 *
 * stacks_choose needs the lock, and copies the stacks that the report will show. stacks_look_up
 * must then be called without the lock, and finds the library and symbol of each stack frame. */
void stacks_choose(void);
void stacks_look_up(void);
/* Returns the names of a stack's frames, without the frames that occur in every stack. A stack
 * frame that has not been looked up is named only by its address. */
name_frames stacks_name;

#endif
