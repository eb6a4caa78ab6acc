/* Locks memory on the device when something other than this process's tracked GPU work can access
 * it: another process, a network card, or a graph's copy node. Such memory must stay on the device
 * for as long as it is held (safety rule 5, docs/architecture.md). The hooks on IPC, NCCL, graph
 * nodes, copies and queries use these functions. */
#ifndef MEMSHIM_SHIM_HOOKS_SHARING_H
#define MEMSHIM_SHIM_HOOKS_SHARING_H

#include "shim/process/process.h"

/* Finds the bounds of the *buffer* that contains `address`. The buffer is the range that queries
 * report to the program, and the range that is locked on the device if the program registers the
 * address. Returns false if no buffer contains the address. Needs the lock. */
bool sharing_find_buffer(const struct allocation_facts *allocation, uint64_t address,
                         uint64_t *start, uint64_t *end);
/* A size for sharing_lock_on_device when the extent is not known: from the address to the
 * allocation's end. */
#define REST_OF_ALLOCATION UINT64_MAX

/* Brings `size_bytes` at `address` to the device, and locks them there for as long as they are
 * allocated. A size of 0 means the whole buffer that contains the address. `*ours` is set to
 * whether the address is in one of the pager's allocations; if it is not, the call does nothing and
 * succeeds. Returns CUDA_ERROR_OUT_OF_MEMORY, with a warning, if the range cannot be brought to the
 * device, and CUDA_ERROR_INVALID_VALUE if there is no buffer. Takes the lock itself. */
CUresult sharing_lock_on_device(uint64_t address, uint64_t size_bytes, bool *ours);
/* Locks a whole allocation on the device until its IPC importers have closed it
 * (shim/cuda/ipc/loans.h). Returns CUDA_ERROR_OUT_OF_MEMORY as sharing_lock_on_device does, and
 * CUDA_ERROR_INVALID_VALUE if the allocation has been freed. Takes the lock itself. */
CUresult sharing_lend(const struct allocation_facts *allocation);

#endif
