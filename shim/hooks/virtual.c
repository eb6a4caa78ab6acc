/* Hooks on the program's own virtual memory calls. Those of PyTorch's expandable allocator are
 * served by the pager; all others are passed through and counted. */
#include "shim/cuda/segments.h"
#include "shim/cuda/unmanaged.h"
#include "shim/profiler/profiler.h"

static bool serves_segments(void) {
    return process_manages() && process.pager.serves_reservations;
}

static bool is_torch_allocator(const void *caller) {
    return serves_segments() && driver_is_in_library(caller, "libc10_cuda");
}

/* Takes the lock, and keeps it only if the address is the pager's. */
static const struct space *lock_if_segment(CUdeviceptr address) {
    if (!serves_segments()) {
        return NULL;
    }
    process_lock();
    const struct space *space = pager_space_at(&process.pager, address);
    if (space == NULL) {
        process_unlock();
    }
    return space;
}

static CUresult unlock_with(CUresult result) {
    process_unlock();
    return result;
}

/* Replaces a virtual handle by a handle that the driver knows. */
static CUresult make_real(CUmemGenericAllocationHandle *handle) {
    if (!serves_segments()) {
        return CUDA_SUCCESS;
    }
    process_lock();
    struct virtual_handle *record = segments_find(*handle);
    CUresult result = record != NULL ? segments_realise(record) : CUDA_SUCCESS;
    *handle = record != NULL ? record->real : *handle;
    return unlock_with(result);
}

CUresult cuMemAddressReserve(CUdeviceptr *address, size_t size_bytes, size_t alignment,
                             CUdeviceptr hint, unsigned long long flags) {
    bool served = false;
    if (is_torch_allocator(__builtin_return_address(0)) && address != NULL && hint == 0 &&
        flags == 0) {
        process_lock();
        served = segments_reserve(address, size_bytes, alignment);
        process_unlock();
    }
    return served ? CUDA_SUCCESS
                  : REAL(cuMemAddressReserve)(address, size_bytes, alignment, hint, flags);
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t size_bytes) {
    return lock_if_segment(address) != NULL ? unlock_with(segments_unreserve(address, size_bytes))
                                            : REAL(cuMemAddressFree)(address, size_bytes);
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size_bytes,
                     const CUmemAllocationProp *properties, unsigned long long flags) {
    if (process_mode() == MODE_OFF || handle == NULL || properties == NULL ||
        properties->location.type != CU_MEM_LOCATION_TYPE_DEVICE ||
        (unsigned)properties->location.id >= MAX_DEVICES) {
        return REAL(cuMemCreate)(handle, size_bytes, properties, flags);
    }
    bool is_virtual = is_torch_allocator(__builtin_return_address(0)) && size_bytes > 0;
    process_lock();
    devices_current_context();
    devices_count_in(properties->location.id);
    if (is_virtual && process.pager.spaces[properties->location.id] != NULL) {
        return unlock_with(segments_create_handle(handle, size_bytes, properties));
    }
    unmanaged_make_room(properties->location.id, size_bytes);
    process_unlock();
    CUresult result =
        WITH_MEMORY_GIVEN_BACK(REAL(cuMemCreate)(handle, size_bytes, properties, flags));
    process_lock();
    if (result == CUDA_SUCCESS) {
        unmanaged_add(~*handle, size_bytes, properties->location.id, NULL);
    } else if (result == CUDA_ERROR_OUT_OF_MEMORY) {
        profiler_refusal(SPENT_DEVICE, size_bytes);
    }
    process_unlock();
    return result;
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
    if (process_mode() == MODE_OFF) {
        return REAL(cuMemRelease)(handle);
    }
    process_lock();
    struct virtual_handle *record = segments_find(handle);
    if (record != NULL) {
        handle = record->real;
        segments_release(record);
    }
    unmanaged_remove(~handle);
    process_unlock();
    return record != NULL && handle == 0 ? CUDA_SUCCESS : REAL(cuMemRelease)(handle);
}

CUresult cuMemMap(CUdeviceptr address, size_t size_bytes, size_t offset,
                  CUmemGenericAllocationHandle handle, unsigned long long flags) {
    if (lock_if_segment(address) != NULL) {
        struct virtual_handle *record = offset == 0 ? segments_find(handle) : NULL;
        return unlock_with(record != NULL ? segments_map(record, address, size_bytes)
                                          : CUDA_ERROR_NOT_SUPPORTED);
    }
    CUresult result = make_real(&handle);
    return result != CUDA_SUCCESS ? result
                                  : REAL(cuMemMap)(address, size_bytes, offset, handle, flags);
}

CUresult cuMemUnmap(CUdeviceptr address, size_t size_bytes) {
    return lock_if_segment(address) != NULL ? unlock_with(segments_unmap(address, size_bytes))
                                            : REAL(cuMemUnmap)(address, size_bytes);
}

CUresult cuMemSetAccess(CUdeviceptr address, size_t size_bytes, const CUmemAccessDesc *grants,
                        size_t count) {
    const struct space *space = lock_if_segment(address);
    return space != NULL ? unlock_with(devices_grant_all(space->pages.frames.device, grants, count))
                         : REAL(cuMemSetAccess)(address, size_bytes, grants, count);
}

CUresult cuMemExportToShareableHandle(void *exported, CUmemGenericAllocationHandle handle,
                                      CUmemAllocationHandleType type, unsigned long long flags) {
    CUresult result = make_real(&handle);
    return result != CUDA_SUCCESS
               ? result
               : REAL(cuMemExportToShareableHandle)(exported, handle, type, flags);
}

CUresult cuMemGetAllocationPropertiesFromHandle(CUmemAllocationProp *properties,
                                                CUmemGenericAllocationHandle handle) {
    bool is_virtual = false;
    if (serves_segments() && properties != NULL) {
        process_lock();
        const struct virtual_handle *record = segments_find(handle);
        is_virtual = record != NULL;
        if (is_virtual) {
            *properties = record->properties;
        }
        process_unlock();
    }
    return is_virtual ? CUDA_SUCCESS
                      : REAL(cuMemGetAllocationPropertiesFromHandle)(properties, handle);
}
