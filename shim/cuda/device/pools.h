/* Records of the stream-ordered memory pools (cuMemAllocAsync) whose allocations the pager serves.
 * These are each device's default pool, and the pools that the program creates for ordinary device
 * memory. The driver serves all other pools. The driver's pool never sees the allocations that the
 * pager serves, so their usage is counted here. Every function needs the lock. */
#ifndef MEMSHIM_SHIM_CUDA_DEVICE_POOLS_H
#define MEMSHIM_SHIM_CUDA_DEVICE_POOLS_H

#include "shim/process/process.h"

struct pool {
    struct pool *next;
    CUmemoryPool handle; /* NULL once the pool is destroyed, which its allocations may outlive */
    int device;
    /* The pool has a release threshold, so the driver would not release its freed memory when the
     * program synchronises. */
    bool keeps_memory;
    /* The current and peak size of the pool's allocations. */
    struct budget use;
};

/* Records a pool for the pager to serve. If memory runs out, the pool is left to the driver. */
void pools_add(CUmemoryPool handle, int device);
/* Returns the pool's record, or NULL if it has none. */
struct pool *pools_known(CUmemoryPool handle);
/* Like pools_known, but creates the record of the device's default pool on first use. A NULL handle
 * means the device's current pool. Returns NULL if the driver serves the pool. */
struct pool *pools_find(CUmemoryPool handle, int device);
/* Returns whether any recorded pool has a release threshold. */
bool pools_keep_memory(void);
/* Returns the total size of the allocations from the device's recorded pools. */
uint64_t pools_used_bytes(int device);

#endif
