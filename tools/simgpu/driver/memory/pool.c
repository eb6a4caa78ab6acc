/* The stream-ordered allocator (cuMemAllocAsync and memory pools). Unlike a real pool, a pool here
 * caches nothing: freed memory returns to the card as soon as the stream reaches the free. */
#include "memory/alloc.h"
#include "memory/graph_memory.h"
#include "work/capture.h"
#include "work/stream.h"

#include <stdlib.h>

struct CUmemPoolHandle_st {
    int device;
    uint32_t peers;
    uint64_t used_bytes;
    uint64_t attributes[CU_MEMPOOL_ATTR_USED_MEM_HIGH + 1];
    CUmemoryPool next;
};

struct free_op {
    struct op op;
    uint64_t address;
};

static struct CUmemPoolHandle_st default_pools[MAX_DEVICES];
static CUmemoryPool current_pools[MAX_DEVICES];
static CUmemoryPool created_pools;

static CUmemoryPool default_pool(int device) {
    default_pools[device].device = device;
    return &default_pools[device];
}

static CUmemoryPool current_pool(int device) {
    return current_pools[device] != NULL ? current_pools[device] : default_pool(device);
}

static void account(CUmemoryPool pool, uint64_t used_bytes) {
    uint64_t *values = pool->attributes;
    pool->used_bytes = used_bytes;
    values[CU_MEMPOOL_ATTR_USED_MEM_CURRENT] = used_bytes;
    values[CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT] = used_bytes;
    values[CU_MEMPOOL_ATTR_USED_MEM_HIGH] = MAX(values[CU_MEMPOOL_ATTR_USED_MEM_HIGH], used_bytes);
    values[CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH] =
        MAX(values[CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH], used_bytes);
}

void pool_free(struct mapping *mapping) {
    if (mapping->pool != NULL) {
        account(mapping->pool, mapping->pool->used_bytes - mapping->size_bytes);
    }
    space_unmap(mapping);
}

static CUresult allocate(CUdeviceptr *address, size_t size_bytes, CUmemoryPool pool,
                         CUstream handle) {
    CUstream stream = NULL;
    TRY(stream_resolve(handle, &stream));
    pool = pool != NULL ? pool : current_pool(stream->context->device);
    *address = 0;
    if (size_bytes == 0) {
        return CUDA_SUCCESS;
    }
    if (stream->capture != NULL) {
        struct op *op = NULL;
        TRY(graph_memory_allocation_op(&op, address, size_bytes, pool->device, pool->peers));
        return stream_submit(stream, op);
    }
    struct mapping *mapping = NULL;
    if (alloc_device(&mapping, size_bytes, MAPPING_POOLED, pool->device) != CUDA_SUCCESS) {
        /* A real pool would reuse memory whose free is queued earlier in this stream. Run the
         * stream so that those frees happen, and try again. */
        queue_run_ahead(stream);
        TRY(alloc_device(&mapping, size_bytes, MAPPING_POOLED, pool->device));
    }
    mapping->access = pool->peers | 1U << pool->device;
    mapping->pool = pool;
    account(pool, pool->used_bytes + size_bytes);
    sim_spend_us(1);
    *address = mapping->start;
    return CUDA_SUCCESS;
}

static bool run_free(struct op *op, struct toucher *toucher, uint64_t *time_ns) {
    (void)toucher;
    (void)time_ns;
    uint64_t address = ((struct free_op *)op)->address;
    struct mapping *mapping = space_find(address);
    if (mapping == NULL) {
        context_fault("an allocation was freed twice", address);
    } else {
        pool_free(mapping);
    }
    return true;
}

static CUresult free_async(CUdeviceptr address, CUstream handle) {
    static const struct op_type type = {.run = run_free};
    CUstream stream = NULL;
    TRY(stream_resolve(handle, &stream));
    if (address == 0) {
        return CUDA_SUCCESS;
    }
    const struct mapping *mapping = space_find(address);
    REQUIRE(mapping != NULL && mapping->start == address && mapping->kind <= MAPPING_GRAPH,
            CUDA_ERROR_INVALID_VALUE);
    if (mapping->kind == MAPPING_GRAPH) {
        struct op *op = NULL;
        TRY(graph_memory_free_op(&op, address, stream->capture == NULL));
        return stream_submit(stream, op);
    }
    REQUIRE(stream->capture == NULL, CUDA_ERROR_INVALID_VALUE);
    struct free_op *op = op_create(&type, sizeof *op);
    op->address = address;
    sim_spend_us(1);
    return stream_submit(stream, &op->op);
}

SIM_STREAM_CALL(cuMemAllocAsync, _ptsz, (CUdeviceptr * address, size_t size_bytes, CUstream stream),
                allocate(address, size_bytes, NULL, stream))
SIM_STREAM_CALL(cuMemAllocFromPoolAsync, _ptsz,
                (CUdeviceptr * address, size_t size_bytes, CUmemoryPool pool, CUstream stream),
                allocate(address, size_bytes, pool, stream))
SIM_STREAM_CALL(cuMemFreeAsync, _ptsz, (CUdeviceptr address, CUstream stream),
                free_async(address, stream))

CUresult cuDeviceGetDefaultMemPool(CUmemoryPool *pool, CUdevice device) {
    SIM_ENTER(NEEDS_INIT);
    TRY(device_check(device));
    *pool = default_pool(device);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetMemPool(CUmemoryPool *pool, CUdevice device) {
    SIM_ENTER(NEEDS_INIT);
    TRY(device_check(device));
    *pool = current_pool(device);
    return CUDA_SUCCESS;
}

CUresult cuDeviceSetMemPool(CUdevice device, CUmemoryPool pool) {
    SIM_ENTER(NEEDS_INIT);
    TRY(device_check(device));
    REQUIRE(pool != NULL && pool->device == device, CUDA_ERROR_INVALID_VALUE);
    current_pools[device] = pool;
    return CUDA_SUCCESS;
}

CUresult cuMemPoolCreate(CUmemoryPool *created, const CUmemPoolProps *properties) {
    SIM_ENTER(NEEDS_INIT);
    REQUIRE(properties->location.type == CU_MEM_LOCATION_TYPE_DEVICE, CUDA_ERROR_NOT_SUPPORTED);
    TRY(device_check(properties->location.id));
    CUmemoryPool pool = sim_alloc(sizeof *pool);
    pool->device = properties->location.id;
    pool->next = created_pools;
    created_pools = pool;
    *created = pool;
    return CUDA_SUCCESS;
}

/* The pool's struct is not freed, because allocations may outlive their pool. */
CUresult cuMemPoolDestroy(CUmemoryPool pool) {
    SIM_ENTER(NEEDS_INIT);
    REQUIRE(pool != NULL && pool != default_pool(pool->device), CUDA_ERROR_INVALID_VALUE);
    if (current_pools[pool->device] == pool) {
        current_pools[pool->device] = NULL;
    }
    return CUDA_SUCCESS;
}

static size_t attribute_bytes(CUmemPool_attribute attribute) {
    return attribute < CU_MEMPOOL_ATTR_RELEASE_THRESHOLD ? sizeof(int) : sizeof(uint64_t);
}

CUresult cuMemPoolGetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value) {
    SIM_ENTER(NEEDS_INIT);
    REQUIRE(pool != NULL && attribute < COUNT(pool->attributes), CUDA_ERROR_INVALID_VALUE);
    memcpy(value, &pool->attributes[attribute], attribute_bytes(attribute));
    return CUDA_SUCCESS;
}

CUresult cuMemPoolSetAttribute(CUmemoryPool pool, CUmemPool_attribute attribute, void *value) {
    SIM_ENTER(NEEDS_INIT);
    REQUIRE(pool != NULL && attribute < COUNT(pool->attributes), CUDA_ERROR_INVALID_VALUE);
    REQUIRE(attribute != CU_MEMPOOL_ATTR_USED_MEM_CURRENT &&
                attribute != CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT,
            CUDA_ERROR_INVALID_VALUE);
    memcpy(&pool->attributes[attribute], value, attribute_bytes(attribute));
    account(pool, pool->used_bytes);
    return CUDA_SUCCESS;
}

CUresult cuMemPoolSetAccess(CUmemoryPool pool, const CUmemAccessDesc *grants, size_t count) {
    SIM_ENTER(NEEDS_INIT);
    for (size_t i = 0; i < count; i++) {
        TRY(device_check(grants[i].location.id));
        REQUIRE(sim.config.peers || grants[i].location.id == pool->device,
                CUDA_ERROR_INVALID_DEVICE);
        uint32_t bit = 1U << grants[i].location.id;
        pool->peers = grants[i].flags != CU_MEM_ACCESS_FLAGS_PROT_NONE ? pool->peers | bit
                                                                       : pool->peers & ~bit;
    }
    return CUDA_SUCCESS;
}

CUresult cuMemPoolTrimTo(CUmemoryPool pool, size_t keep_bytes) {
    SIM_ENTER(NEEDS_INIT);
    (void)keep_bytes;
    return pool != NULL ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
