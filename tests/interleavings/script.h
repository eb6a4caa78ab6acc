/* Scripts what other threads do while this one has given up the shim's lock. */
#ifndef MEMSHIM_TESTS_INTERLEAVINGS_SCRIPT_H
#define MEMSHIM_TESTS_INTERLEAVINGS_SCRIPT_H

#include "shim/memshim.h"
#include "tests/scenarios/scenario.h"

#include <pthread.h>

/* Where every wait of the shim's gives it up. */
#define IN_A_WAIT "process_pause_unlocking"

/* Like gpu_start. */
CUcontext script_start(const char *variables);
/* The next `times` that this thread gives the lock up in the function, another runs the action to
 * its end before this one goes on. */
void script_at(const char *function, unsigned times, void (*action)(void));
/* Ends the script, and returns how often the action ran. */
unsigned script_end(void);

/* Starts the action on another thread, and returns once that is waiting in the shim or has ended.
 */
void script_start_rival(void (*action)(void));
void script_join_rival(void);
/* Runs it on a thread of its own, with the context current. */
void script_run_thread(void (*action)(void));

#endif
