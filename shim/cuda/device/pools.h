/* The stream-ordered pools whose allocations the pager serves: each device's default pool, and
 * the program's own if they are plain device memory. Every function needs the lock. */
#ifndef MEMSHIM_SHIM_CUDA_DEVICE_POOLS_H
#define MEMSHIM_SHIM_CUDA_DEVICE_POOLS_H

#include "shim/process/process.h"

struct pool {
    struct pool *next;
    CUmemoryPool handle; /* NULL once destroyed; its allocations may live on */
    int device;
    bool keeps_memory; /* it has a release threshold, so the driver would not empty it at a wait */
    struct budget use;
};

void pools_add(CUmemoryPool handle, int device);
struct pool *pools_known(CUmemoryPool handle);
/* A NULL handle means the device's current pool. Returns NULL if the pool is passed through. */
struct pool *pools_find(CUmemoryPool handle, int device);
bool pools_keep_memory(void);
uint64_t pools_used_bytes(int device);

#endif
