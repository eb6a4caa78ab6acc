/* Forces a chosen interleaving of threads inside the shim, so that tests can reproduce a race
 * exactly.
 *
 * One lock guards all of the shim's state, so another thread can interfere only where that lock is
 * released. The checked build calls a hook at each release (tests/checked/controls.h). A test names
 * a function of the shim and an action. When the test's thread releases the lock in that function,
 * the action runs on a second thread. */
#ifndef MEMSHIM_TESTS_INTERLEAVINGS_SCRIPT_H
#define MEMSHIM_TESTS_INTERLEAVINGS_SCRIPT_H

#include "shim/memshim.h"
#include "tests/scenarios/scenario.h"

#include <pthread.h>

/* The function in which every wait inside the shim releases the lock. */
#define IN_A_WAIT "process_pause_unlocking"

/* Installs the hook, and then calls gpu_start and returns its context. */
CUcontext script_start(const char *variables);
/* Sets this thread's script. The next `times` times that this thread releases the lock in
 * `function`, another thread runs `action` to completion before this thread continues. */
void script_at(const char *function, unsigned times, void (*action)(void));
/* Ends the script, and returns how often the action ran. */
unsigned script_end(void);

/* Starts `action` on another thread, the "rival". Returns once the rival is waiting inside the shim
 * or has finished. Use this for an action that must wait for the calling thread. */
void script_start_rival(void (*action)(void));
void script_join_rival(void);
/* Runs `action` on a new thread with the test's context current, and waits for that thread to
 * end. */
void script_run_thread(void (*action)(void));

#endif
