/* Which processes have which of this one's allocations open through legacy IPC.
 *
 * An allocation stays on the device from cuIpcGetMemHandle until its last importer has closed it or
 * died. A later open of the same handle brings it back. Only the thread that answers importers
 * calls these, without the lock. */
#ifndef MEMSHIM_SHIM_CUDA_IPC_LOANS_H
#define MEMSHIM_SHIM_CUDA_IPC_LOANS_H

#include "shim/cuda/ipc/export.h"

#include <sys/types.h>

/* `importer` is 0 for a process in another PID namespace, whose death then goes unseen. Returns
 * false if the allocation has been freed, or cannot be brought to the device. */
bool loans_open(pid_t importer, const struct ticket *ticket);
void loans_close(pid_t importer, const struct ticket *ticket);
void loans_close_for_the_dead(void);

#endif
