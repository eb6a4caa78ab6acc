/* Keeps pages moving while the program waits for the GPU. There is no thread of our own to do it.
 *
 * Each function returns when the thing is done, or when there is nothing left to move. The
 * program's own blocking call then follows, without the lock. */
#ifndef MEMSHIM_SHIM_CUDA_SUBMIT_WAITING_H
#define MEMSHIM_SHIM_CUDA_SUBMIT_WAITING_H

#include "shim/lookup/driver.h"

void waiting_drive_until_stream(CUstream stream);
void waiting_drive_until_event(CUevent event);
void waiting_drive_until_idle(void);
void waiting_drive_once(void);
/* Passes on the result of the program's wait, which ends its freed tensors' grace. */
CUresult waiting_done(CUresult result);

#endif
