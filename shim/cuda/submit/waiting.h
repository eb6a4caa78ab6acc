/* Keeps pages moving while the program waits for the GPU. memshim has no background thread for
 * moves, so the hooks on blocking calls "drive" the pager: they end the moves that have finished
 * and start new ones.
 *
 * Each waiting_drive_until function returns when the awaited work is done, or earlier if there is
 * nothing left to move, a capture is open or the pager's deadline passes. The hook then makes the
 * program's own blocking call, without the lock. Every function here takes the lock itself. */
#ifndef MEMSHIM_SHIM_CUDA_SUBMIT_WAITING_H
#define MEMSHIM_SHIM_CUDA_SUBMIT_WAITING_H

#include "shim/lookup/driver.h"

void waiting_drive_until_stream(CUstream stream);
void waiting_drive_until_event(CUevent event);
/* The awaited work is all the work submitted so far, on every stream and device. */
void waiting_drive_until_idle(void);
/* Drives the pager once without waiting, for calls such as cuStreamQuery. */
void waiting_drive_once(void);
/* Call this with the result of the program's blocking call, which it returns unchanged. It reports
 * a successful wait to the pager. The driver empties its pools at such a wait, unless they have a
 * release threshold. So if no pool has one, the wait also ends the grace period of stream-ordered
 * frees (safety rule 7, docs/architecture.md). */
CUresult waiting_done(CUresult result);

#endif
