/* PyTorch chooses among cuDNN's engines by the memory that it has for their workspaces, and keeps
 * its choice for the run. Paging would mislead it in two ways.
 *
 * With cudnn.benchmark it times only the plans whose workspace fits in the free memory. A job that
 * overflows has none, and would be left with slow engines. So that one question is answered with
 * room for the plans that the thread has just built.
 *
 * Otherwise it takes the first of the heuristics' engines whose workspace it can allocate. Under
 * memshim that allocation does not fail, so a job that fits would spill for a workspace that it
 * would have done without. So the engines whose workspace cannot fit beside the job's tensors are
 * moved to the end of the list. None is removed and no call fails, since a caller may have no use
 * for the others.
 *
 * Call these without the lock. */
#ifndef MEMSHIM_SHIM_FRAMEWORKS_CUDNN_WORKSPACE_H
#define MEMSHIM_SHIM_FRAMEWORKS_CUDNN_WORKSPACE_H

#include "core/base.h"

/* The thread has learned the size of a plan's workspace, or has executed a plan. */
void cudnn_workspace_offered(int64_t size_bytes);
void cudnn_workspace_chosen(void);
/* For cuMemGetInfo: the largest of those workspaces if PyTorch's allocator is asking, or else 0. */
uint64_t cudnn_workspace_take_wanted_bytes(void);

/* Does what cudnnBackendGetAttribute does for the heuristics' results. */
int cudnn_workspace_get_engines(void *heuristics, int64_t most, int64_t *count, void **configs);

#endif
