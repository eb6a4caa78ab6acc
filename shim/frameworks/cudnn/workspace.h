/* Keeps paging from distorting PyTorch's choice of cuDNN engines. PyTorch chooses an engine by the
 * memory that is available for the engine's workspace, and keeps its choice for the whole run.
 * Paging would mislead PyTorch in two ways.
 *
 * With cudnn.benchmark, PyTorch times only the plans whose workspace fits in the free memory. A job
 * that overflows has no free memory, and would be left with slow engines. So the allocator's next
 * cuMemGetInfo reports enough free memory for the plans that the thread has just built.
 *
 * Without cudnn.benchmark, PyTorch takes the first engine in the heuristics' list whose workspace
 * it can allocate. Under memshim that allocation does not fail, so a job that fits would overflow
 * to the host for a workspace that it could have done without. So the engines whose workspace
 * cannot fit beside the job's tensors are moved to the end of the list. No engine is removed and no
 * call fails, since the caller may be unable to use the engines that do fit.
 *
 * Call these functions without the lock. */
#ifndef MEMSHIM_SHIM_FRAMEWORKS_CUDNN_WORKSPACE_H
#define MEMSHIM_SHIM_FRAMEWORKS_CUDNN_WORKSPACE_H

#include "core/base.h"

/* Notes that this thread has read the workspace size of a plan that it has built. */
void cudnn_workspace_offered(int64_t size_bytes);
/* Forgets this thread's noted sizes, because the thread is executing a plan and has made its
 * choice. */
void cudnn_workspace_chosen(void);
/* For the hook on cuMemGetInfo. Returns the largest workspace size that this thread has noted if
 * PyTorch's allocator is the caller, and otherwise 0. In both cases the noted sizes are
 * forgotten. */
uint64_t cudnn_workspace_take_wanted_bytes(void);

/* Replaces cudnnBackendGetAttribute for CUDNN_ATTR_ENGINEHEUR_RESULTS, with the engines whose
 * workspace does not fit placed last. Returns cuDNN's status. */
int cudnn_workspace_get_engines(void *heuristics, int64_t most, int64_t *count, void **configs);

#endif
