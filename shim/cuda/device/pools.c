#include "shim/cuda/device/pools.h"

#include <stdlib.h>
#include <utlist.h>

static struct pool *pools;

struct pool *pools_known(CUmemoryPool handle) {
    ASSERT_LOCKED();
    struct pool *pool = NULL;
    LL_SEARCH_SCALAR(pools, pool, handle, handle);
    return handle != NULL ? pool : NULL;
}

void pools_add(CUmemoryPool handle, int device) {
    ASSERT_LOCKED();
    struct pool *pool = pools;
    while (pool != NULL && (pool->handle != NULL || pool->use.used_bytes > 0)) {
        pool = pool->next;
    }
    if (pool == NULL && (pool = malloc(sizeof *pool)) != NULL) {
        LL_PREPEND(pools, pool);
    }
    if (pool != NULL) {
        *pool = (struct pool){.next = pool->next, .handle = handle, .device = device};
    }
}

struct pool *pools_find(CUmemoryPool handle, int device) {
    ASSERT_LOCKED();
    if (handle == NULL && REAL(cuDeviceGetMemPool)(&handle, device) != CUDA_SUCCESS) {
        return NULL;
    }
    CUmemoryPool default_pool = NULL;
    if (pools_known(handle) == NULL &&
        REAL(cuDeviceGetDefaultMemPool)(&default_pool, device) == CUDA_SUCCESS &&
        default_pool == handle) {
        pools_add(handle, device);
    }
    return pools_known(handle);
}

uint64_t pools_used_bytes(int device) {
    ASSERT_LOCKED();
    uint64_t bytes = 0;
    for (const struct pool *pool = pools; pool != NULL; pool = pool->next) {
        bytes += pool->device == device ? pool->use.used_bytes : 0;
    }
    return bytes;
}

bool pools_keep_memory(void) {
    ASSERT_LOCKED();
    const struct pool *pool = NULL;
    LL_SEARCH_SCALAR(pools, pool, keeps_memory, true);
    return pool != NULL;
}
