#ifndef MEMSHIM_SHIM_HOOKS_IPC_H
#define MEMSHIM_SHIM_HOOKS_IPC_H

#include "shim/lookup/driver.h"

/* Unmaps what the context, which has ended, had imported. Needs the lock. */
void ipc_forget_context(CUcontext context);

#endif
