/* Hooks on legacy IPC (cuIpcGetMemHandle and its relatives), which the driver does not support for
 * the pager's memory.
 *
 * For that memory, the exporter's handle holds a *ticket* (shim/cuda/ipc/export.h), and the
 * allocation is locked on the device. An importer recognises a ticket by its magic bytes, receives
 * one file descriptor for each page, and maps the pages into an address range of its own. All other
 * handles are passed to the driver. */
#ifndef MEMSHIM_SHIM_HOOKS_IPC_H
#define MEMSHIM_SHIM_HOOKS_IPC_H

#include "shim/lookup/driver.h"

/* Unmaps the memory that a context had imported, after that context has been destroyed. Needs the
 * lock. */
void ipc_forget_context(CUcontext context);

#endif
