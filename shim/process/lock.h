/* memshim's global mutex, which guards nearly all of its state. Comments call it "the lock". Only
 * the prover's queue and the patching of imports have mutexes of their own.
 *
 * A function that takes the lock releases it before returning. A function that is called with the
 * lock may release and retake it only if the function's name ends in `_unlocking`. Other threads
 * may change any state during such a call.
 *
 * Nothing may call the dynamic loader under the lock. A library's constructor runs with the
 * loader's lock held and may call the driver, so the two locks could deadlock.
 *
 * While a stream capture is open, process_lock puts its thread in relaxed capture mode until the
 * lock is released, so that memshim's own driver calls do not invalidate the capture. */
#ifndef MEMSHIM_SHIM_PROCESS_LOCK_H
#define MEMSHIM_SHIM_PROCESS_LOCK_H

#include "core/checks.h"

void process_lock(void);
/* Takes the lock if it is free, and returns whether it did. Unlike process_lock, this calls neither
 * the loader nor the driver, so a signal handler may use it. */
bool process_try_lock(void);
/* Calls `try_take` every millisecond until it returns true, for about half a second at most.
 * Returns whether it succeeded. Code that runs at exit takes locks in this way, because their
 * holder may be stuck in the driver. */
bool process_take_soon(bool (*try_take)(void));
/* Releases the lock. The caller's name is passed on to process_on_unlock. */
#define process_unlock() process_unlock_in(__func__)
void process_unlock_in(const char *function);
/* Releases the lock briefly, between two polls of a wait that has lasted `waited_ns` so far. A
 * short wait spins, and a long wait sleeps. Pass UINT64_MAX to sleep always. */
void process_pause_unlocking(uint64_t waited_ns);
/* Returns whether a capture is open and the lock's holder could not enter relaxed capture mode. A
 * driver call that is illegal during a capture, such as cuEventQuery, would then invalidate the
 * capture. */
bool process_may_ruin_capture(void);

/* If this is set, a checked build calls it after each release of the lock, with the name of the
 * releasing function. Tests use it to script what other threads do at that moment. */
extern void (*process_on_unlock)(const char *function);

/* Returns the time on CLOCK_MONOTONIC. This function does not need the lock. */
uint64_t process_now_ns(void);

#endif
