/* Hooks on queries about memory.
 *
 * The card's free and total memory are replaced by the figures of shim/cuda/context/limits.h. A
 * query about one of the pager's addresses is answered as the driver would answer it for cuMemAlloc
 * memory, since the driver itself sees only separately mapped pages, which may be on the host. */
#include "shim/cuda/context/contexts.h"
#include "shim/cuda/context/limits.h"
#include "shim/cuda/device/pools.h"
#include "shim/frameworks/cudnn/workspace.h"
#include "shim/hooks/sharing.h"

/* memshim's buffer IDs start here, so that they do not collide with the driver's. */
#define BUFFER_ID_BASE (UINT64_C(1) << 48)

CUresult cuDeviceTotalMem_v2(size_t *bytes, CUdevice device) {
    CUresult result = REAL(cuDeviceTotalMem_v2)(bytes, device);
    if (result == CUDA_SUCCESS && process_manages() && device < MAX_DEVICES) {
        process_lock();
        *bytes = limits_advertise(device, (struct card_memory){*bytes, *bytes}).total_bytes;
        process_unlock();
    }
    return result;
}

CUresult cuMemGetInfo_v2(size_t *free_bytes, size_t *total_bytes) {
    if (!process_manages()) {
        return REAL(cuMemGetInfo_v2)(free_bytes, total_bytes);
    }
    /* memshim allocates a little device memory when it first sees a context. That is done before
     * the driver is asked, so that the answer includes it. */
    process_lock();
    contexts_current_unlocking();
    process_unlock();
    uint64_t workspace_bytes = cudnn_workspace_take_wanted_bytes();
    struct card_memory card = {0};
    CUresult result = REAL(cuMemGetInfo_v2)(&card.free_bytes, &card.total_bytes);
    process_lock();
    const struct context *context = result == CUDA_SUCCESS ? contexts_current_unlocking() : NULL;
    if (context != NULL) {
        pager_review_device_limit(process.pager, context->device, 0);
        card = limits_advertise(context->device, card);
        card = limits_advertise_workspace(context->device, card, workspace_bytes);
    }
    process_unlock();
    if (result == CUDA_SUCCESS && free_bytes != NULL) {
        *free_bytes = card.free_bytes;
    }
    if (result == CUDA_SUCCESS && total_bytes != NULL) {
        *total_bytes = card.total_bytes;
    }
    return result;
}

/* What memshim knows about an address. */
struct facts {
    bool ours;      /* the address is in the pager's range */
    bool allocated; /* the address is also in a buffer, so the fields below are valid */
    CUcontext context;
    CUmemoryPool pool;
    struct allocation_facts allocation;
    uint64_t start, end; /* the buffer's bounds, from sharing_find_buffer */
};

static struct facts facts_at(CUdeviceptr address) {
    struct facts facts = {0};
    if (!process_manages()) {
        return facts;
    }
    process_lock();
    facts.ours = pager_device_at(process.pager, address) != NO_DEVICE;
    facts.allocated = pager_find_allocation(process.pager, address, &facts.allocation) &&
                      sharing_find_buffer(&facts.allocation, address, &facts.start, &facts.end);
    if (facts.allocated) {
        const struct context *context = facts.allocation.owner.context;
        const struct pool *pool = facts.allocation.owner.pool;
        facts.context = context != NULL ? context->handle : NULL;
        facts.pool = pool != NULL ? pool->handle : NULL;
    }
    process_unlock();
    return facts;
}

/* NCCL makes this call for a buffer that it is about to register. So if NCCL is the caller, the
 * buffer is locked on the device (safety rule 5, docs/architecture.md). */
CUresult cuMemGetAddressRange_v2(CUdeviceptr *start, size_t *size_bytes, CUdeviceptr address) {
    struct facts facts = facts_at(address);
    if (!facts.ours) {
        return REAL(cuMemGetAddressRange_v2)(start, size_bytes, address);
    }
    if (driver_is_in_library(__builtin_return_address(0), "libnccl") &&
        sharing_lock_on_device(address, 0, &(bool){false}) != CUDA_SUCCESS) {
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    if (facts.allocated && start != NULL) {
        *start = facts.start;
    }
    if (facts.allocated && size_bytes != NULL) {
        *size_bytes = facts.end - facts.start;
    }
    return facts.allocated ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

#define ANSWER(type, expression)                          \
    *(type *)value = facts->allocated ? (expression) : 0; \
    return CUDA_SUCCESS

static CUresult answer(const struct facts *facts, CUpointer_attribute attribute, void *value,
                       CUdeviceptr address) {
    switch (value != NULL ? attribute : 0) {
    case CU_POINTER_ATTRIBUTE_CONTEXT:
        ANSWER(CUcontext, facts->context);
    case CU_POINTER_ATTRIBUTE_MEMORY_TYPE:
        ANSWER(unsigned, CU_MEMORYTYPE_DEVICE);
    case CU_POINTER_ATTRIBUTE_DEVICE_POINTER:
        ANSWER(CUdeviceptr, address);
    case CU_POINTER_ATTRIBUTE_HOST_POINTER:
        *(void **)value = NULL;
        return CUDA_SUCCESS;
    case CU_POINTER_ATTRIBUTE_BUFFER_ID:
        ANSWER(unsigned long long,
               BUFFER_ID_BASE *(uint64_t)(facts->allocation.device + 1) + facts->allocation.id);
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
        ANSWER(int, facts->allocation.device);
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
        ANSWER(CUdeviceptr, facts->start);
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
        ANSWER(size_t, facts->end - facts->start);
    case CU_POINTER_ATTRIBUTE_MEMPOOL_HANDLE:
        ANSWER(CUmemoryPool, facts->pool);
    /* cuda.h describes the next three attributes as booleans, without giving their width. Writing
     * one byte cannot overrun the caller's variable. */
    case CU_POINTER_ATTRIBUTE_MAPPED:
        ANSWER(bool, true);
    case CU_POINTER_ATTRIBUTE_SYNC_MEMOPS:
        ANSWER(bool, facts->allocation.is_locked);
    case CU_POINTER_ATTRIBUTE_IS_LEGACY_CUDA_IPC_CAPABLE:
        ANSWER(bool, facts->context != NULL &&
                         frame_kind_exports_fds(&devices[facts->allocation.device].frame_kind));
    case CU_POINTER_ATTRIBUTE_IS_MANAGED:
        *(unsigned *)value = 0;
        return CUDA_SUCCESS;
    default:
        return REAL(cuPointerGetAttributes)(1, &attribute, &value, address);
    }
}

CUresult cuPointerGetAttribute(void *value, CUpointer_attribute attribute, CUdeviceptr address) {
    struct facts facts = facts_at(address);
    if (!facts.ours) {
        return REAL(cuPointerGetAttribute)(value, attribute, address);
    }
    return facts.allocated && attribute != CU_POINTER_ATTRIBUTE_HOST_POINTER
               ? answer(&facts, attribute, value, address)
               : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *attributes, void **values,
                                CUdeviceptr address) {
    struct facts facts = facts_at(address);
    if (!facts.ours || attributes == NULL || values == NULL) {
        return REAL(cuPointerGetAttributes)(count, attributes, values, address);
    }
    CUresult result = CUDA_SUCCESS;
    for (unsigned i = 0; i < count && result == CUDA_SUCCESS; i++) {
        result = answer(&facts, attributes[i], values[i], address);
    }
    return result;
}
