/* Records which other processes have opened this process's allocations through legacy IPC
 * (export.h). Each open of a handle is a "loan".
 *
 * An allocation stays on the device from cuIpcGetMemHandle until its last importer has closed the
 * handle or exited. A later open of the same handle brings the allocation back to the device. Only
 * the server thread of export.c calls these functions, and it calls them without the lock. */
#ifndef MEMSHIM_SHIM_CUDA_IPC_LOANS_H
#define MEMSHIM_SHIM_CUDA_IPC_LOANS_H

#include "shim/cuda/ipc/export.h"

#include <sys/types.h>

/* Records a loan, and locks the allocation on the device. Returns false if the allocation has been
 * freed or cannot be brought to the device. `importer` is 0 for a process in another PID namespace,
 * whose exit cannot be detected. */
bool loans_open(pid_t importer, const struct ticket *ticket);
/* Ends one of the importer's loans of the allocation. Ending the last loan unlocks the
 * allocation. */
void loans_close(pid_t importer, const struct ticket *ticket);
/* Ends the loans of all importers that have exited. */
void loans_close_for_the_dead(void);

#endif
