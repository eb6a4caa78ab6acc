/* Hooks on stream-ordered memory pools.
 *
 * The pager serves the allocations from ordinary device pools (shim/cuda/device/pools.h), so the
 * driver's pool stays empty. These hooks add the pager's usage to the figures that the driver
 * reports for a pool, and apply the pool's settings and trims to the pager's memory. */
#include "shim/cuda/context/contexts.h"
#include "shim/cuda/device/pools.h"

/* Returns the pool's record, or NULL if the pager does not serve the pool. Needs the lock. */
static struct pool *served_pool(CUmemoryPool handle) {
    struct pool *pool = pools_known(handle);
    for (int device = 0; pool == NULL && device < MAX_DEVICES; device++) {
        pool = pager_manages(process.pager, device) ? pools_find(handle, device) : NULL;
    }
    return pool;
}

/* A pool that can be exported, or has a size cap or a special use, is left to the driver. */
CUresult cuMemPoolCreate(CUmemoryPool *handle, const CUmemPoolProps *properties) {
    CUresult result = REAL(cuMemPoolCreate)(handle, properties);
    if (result == CUDA_SUCCESS && process_manages() &&
        properties->allocType == CU_MEM_ALLOCATION_TYPE_PINNED &&
        properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE &&
        properties->location.id < MAX_DEVICES &&
        properties->handleTypes == CU_MEM_HANDLE_TYPE_NONE && properties->maxSize == 0 &&
        properties->usage == 0) {
        process_lock();
        pools_add(*handle, properties->location.id);
        process_unlock();
    }
    return result;
}

CUresult cuMemPoolDestroy(CUmemoryPool handle) {
    CUresult result = REAL(cuMemPoolDestroy)(handle);
    if (result == CUDA_SUCCESS && process_manages()) {
        process_lock();
        struct pool *pool = served_pool(handle);
        if (pool != NULL) {
            pool->handle = NULL;
        }
        process_unlock();
    }
    return result;
}

static bool is_high_mark(CUmemPool_attribute attribute) {
    return attribute == CU_MEMPOOL_ATTR_USED_MEM_HIGH ||
           attribute == CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH;
}

CUresult cuMemPoolGetAttribute(CUmemoryPool handle, CUmemPool_attribute attribute, void *value) {
    CUresult result = REAL(cuMemPoolGetAttribute)(handle, attribute, value);
    if (result == CUDA_SUCCESS && process_manages()) {
        process_lock();
        const struct pool *pool = served_pool(handle);
        if (pool != NULL) {
            if (is_high_mark(attribute)) {
                *(cuuint64_t *)value += pool->use.peak_bytes;
            } else if (attribute == CU_MEMPOOL_ATTR_USED_MEM_CURRENT ||
                       attribute == CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT) {
                *(cuuint64_t *)value += pool->use.used_bytes;
            }
        }
        process_unlock();
    }
    return result;
}

CUresult cuMemPoolSetAttribute(CUmemoryPool handle, CUmemPool_attribute attribute, void *value) {
    CUresult result = REAL(cuMemPoolSetAttribute)(handle, attribute, value);
    if (result == CUDA_SUCCESS && process_manages()) {
        process_lock();
        contexts_current_unlocking();
        struct pool *pool = served_pool(handle);
        if (pool != NULL && is_high_mark(attribute)) {
            pool->use.peak_bytes = pool->use.used_bytes;
        } else if (pool != NULL && attribute == CU_MEMPOOL_ATTR_RELEASE_THRESHOLD) {
            pool->keeps_memory = *(const cuuint64_t *)value > 0;
        }
        process_unlock();
    }
    return result;
}

CUresult cuMemPoolSetAccess(CUmemoryPool handle, const CUmemAccessDesc *grants, size_t count) {
    CUresult result = REAL(cuMemPoolSetAccess)(handle, grants, count);
    if (result == CUDA_SUCCESS && process_manages()) {
        process_lock();
        const struct pool *pool = served_pool(handle);
        if (pool != NULL) {
            result = devices_grant_all(pool->device, grants, count);
        }
        process_unlock();
    }
    return result;
}

CUresult cuMemPoolTrimTo(CUmemoryPool handle, size_t keep_bytes) {
    CUresult result = REAL(cuMemPoolTrimTo)(handle, keep_bytes);
    if (result == CUDA_SUCCESS && process_manages()) {
        process_lock();
        const struct pool *pool = served_pool(handle);
        if (pool != NULL) {
            pager_forget_pool_frees(process.pager);
            pager_decay_now_unlocking(process.pager, pool->device, DECAY_AFTER_FREE);
        }
        process_unlock();
    }
    return result;
}
