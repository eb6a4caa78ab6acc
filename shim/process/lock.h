/* The one lock, which guards all of memshim's state.
 *
 * A function that takes it gives it back before it returns. One that is called with it may give it
 * up for a while only if its name ends in `_unlocking`.
 *
 * Nothing may call the loader under it: a library's constructor runs with the loader's lock, and
 * may call the driver. While it is held and a capture is open, the thread is in relaxed capture
 * mode. */
#ifndef MEMSHIM_SHIM_PROCESS_LOCK_H
#define MEMSHIM_SHIM_PROCESS_LOCK_H

#include "core/checks.h"

void process_lock(void);
/* It calls nothing, so it may be used in a signal handler. */
bool process_try_lock(void);
/* For the exit, which never waits long, since the holder may be stuck in the driver. */
bool process_take_soon(bool (*try_take)(void));
#define process_unlock() process_unlock_in(__func__)
void process_unlock_in(const char *function);
/* Gives it up for a moment, in a wait that has lasted so long. */
void process_pause_unlocking(uint64_t waited_ns);
/* Whether a call that captures forbid would ruin one, since relaxed mode could not be had. */
bool process_may_ruin_capture(void);

/* A checked build calls it each time that the lock has been given up, so that a test can script
 * what other threads do then. */
extern void (*process_on_unlock)(const char *function);

uint64_t process_now_ns(void);

#endif
