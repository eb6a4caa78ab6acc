/* Hooks on the program's own virtual memory calls. Those of PyTorch's expandable allocator are
 * served by the pager; all others are passed through and counted. */
#include "shim/cuda/segments.h"
#include "shim/cuda/unmanaged.h"
#include "shim/profiler/profiler.h"

static bool serves_segments(void) {
    return process_manages() && process.serves_segments;
}

static bool is_torch_allocator(const void *caller) {
    return serves_segments() && driver_is_in_library(caller, "libc10_cuda");
}

/* The device whose addresses these are, which never changes; or NO_DEVICE. */
static int segment_device(CUdeviceptr address) {
    if (!serves_segments()) {
        return NO_DEVICE;
    }
    process_lock();
    int device = pager_device_at(process.pager, address);
    process_unlock();
    return device;
}

#define WITH_LOCK(call)            \
    ({                             \
        process_lock();            \
        CUresult outcome = (call); \
        process_unlock();          \
        outcome;                   \
    })

static CUresult make_real(CUmemGenericAllocationHandle *handle) {
    return serves_segments() ? WITH_LOCK(segments_realise_unlocking(handle)) : CUDA_SUCCESS;
}

CUresult cuMemAddressReserve(CUdeviceptr *address, size_t size_bytes, size_t alignment,
                             CUdeviceptr hint, unsigned long long flags) {
    bool served = false;
    if (is_torch_allocator(__builtin_return_address(0)) && address != NULL && hint == 0 &&
        flags == 0) {
        process_lock();
        served = segments_reserve_unlocking(address, size_bytes, alignment);
        process_unlock();
    }
    return served ? CUDA_SUCCESS
                  : REAL(cuMemAddressReserve)(address, size_bytes, alignment, hint, flags);
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t size_bytes) {
    return segment_device(address) != NO_DEVICE ? WITH_LOCK(segments_unreserve(address, size_bytes))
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
    contexts_current_unlocking();
    devices_count_in(properties->location.id);
    is_virtual &= pager_manages(process.pager, properties->location.id);
    CUresult result =
        is_virtual ? segments_create_handle(handle, size_bytes, properties) : CUDA_SUCCESS;
    if (!is_virtual) {
        pager_make_room_unlocking(process.pager, properties->location.id, size_bytes);
    }
    process_unlock();
    if (is_virtual) {
        return result;
    }
    result = WITH_MEMORY_GIVEN_BACK(REAL(cuMemCreate)(handle, size_bytes, properties, flags));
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
    if (segment_device(address) != NO_DEVICE) {
        process_lock();
        struct virtual_handle *record = offset == 0 ? segments_find(handle) : NULL;
        CUresult result = record != NULL ? segments_map_unlocking(record, address, size_bytes)
                                         : CUDA_ERROR_NOT_SUPPORTED;
        process_unlock();
        return result;
    }
    CUresult result = make_real(&handle);
    return result != CUDA_SUCCESS ? result
                                  : REAL(cuMemMap)(address, size_bytes, offset, handle, flags);
}

CUresult cuMemUnmap(CUdeviceptr address, size_t size_bytes) {
    return segment_device(address) != NO_DEVICE
               ? WITH_LOCK(segments_unmap_unlocking(address, size_bytes))
               : REAL(cuMemUnmap)(address, size_bytes);
}

CUresult cuMemSetAccess(CUdeviceptr address, size_t size_bytes, const CUmemAccessDesc *grants,
                        size_t count) {
    int device = segment_device(address);
    return device != NO_DEVICE ? WITH_LOCK(devices_grant_all(device, grants, count))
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
