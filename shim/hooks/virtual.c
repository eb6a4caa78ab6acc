/* Hooks on the program's own virtual memory calls, such as cuMemCreate and cuMemMap.
 *
 * The pager serves the calls that PyTorch's allocator makes for its expandable segments
 * (shim/cuda/memory/segments.h). The allocator then gets *virtual* handles, which hold no memory,
 * and mapping such a handle backs the range with ordinary pages. All other callers' memory is
 * passed through to the driver and only counted (shim/cuda/memory/handles.h). */
#include "shim/cuda/context/limits.h"
#include "shim/cuda/memory/decay_thread.h"
#include "shim/cuda/memory/handles.h"
#include "shim/cuda/memory/segments.h"
#include "shim/cuda/memory/unmanaged.h"
#include "shim/frameworks/torch/cache.h"
#include "shim/frameworks/torch/flush.h"
#include "shim/profiler/jax.h"
#include "shim/profiler/profiler.h"

/* Whether the pager has ever served the address range of an expandable segment. */
static bool has_served;

static bool serves_segments(void) {
    return __atomic_load_n(&has_served, __ATOMIC_ACQUIRE) && process_manages();
}

/* Returns the device whose paged address range contains `address`, or NO_DEVICE. The result is
 * always NO_DEVICE until the pager has served a segment. An address never changes its device, so
 * the result stays valid after the lock is released. */
static int segment_device(CUdeviceptr address) {
    if (!serves_segments()) {
        return NO_DEVICE;
    }
    process_lock();
    int device = pager_device_at(process.pager, address);
    process_unlock();
    return device;
}

#define WITH_LOCK(call)               \
    ({                                \
        process_lock();               \
        __auto_type outcome = (call); \
        process_unlock();             \
        outcome;                      \
    })

/* If `*handle` is virtual, replaces it with a handle that the driver knows. */
static CUresult make_real(CUmemGenericAllocationHandle *handle) {
    return serves_segments() ? WITH_LOCK(segments_realise_unlocking(handle)) : CUDA_SUCCESS;
}

CUresult cuMemAddressReserve(CUdeviceptr *address, size_t size_bytes, size_t alignment,
                             CUdeviceptr hint, unsigned long long flags) {
    bool served = false;
    if (process_mode() != MODE_OFF && torch_cache_is_caller(__builtin_return_address(0))) {
        process_lock();
        profiler_note_segments();
        served = address != NULL && hint == 0 && flags == 0 && process_is_managing() &&
                 segments_reserve_unlocking(address, size_bytes, alignment);
        process_unlock();
    }
    if (served) {
        __atomic_store_n(&has_served, true, __ATOMIC_RELEASE);
        torch_cache_reserved(size_bytes);
        decay_thread_start();
    }
    return served ? CUDA_SUCCESS
                  : REAL(cuMemAddressReserve)(address, size_bytes, alignment, hint, flags);
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t size_bytes) {
    torch_cache_forget_new_segment();
    bool ours = serves_segments() &&
                WITH_LOCK(pager_find_sparse(process.pager, address, &(struct allocation_facts){0}));
    return ours ? WITH_LOCK(segments_unreserve(address, size_bytes, torch_flush_free_cause()))
                : REAL(cuMemAddressFree)(address, size_bytes);
}

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size_bytes,
                     const CUmemAllocationProp *properties, unsigned long long flags) {
    if (properties != NULL && properties->location.type != CU_MEM_LOCATION_TYPE_DEVICE) {
        return WITH_HOST_MEMORY_YIELDED(REAL(cuMemCreate)(handle, size_bytes, properties, flags));
    }
    if (process_mode() == MODE_OFF || handle == NULL || properties == NULL ||
        (unsigned)properties->location.id >= MAX_DEVICES) {
        return REAL(cuMemCreate)(handle, size_bytes, properties, flags);
    }
    bool is_virtual =
        serves_segments() && size_bytes > 0 && torch_cache_is_caller(__builtin_return_address(0));
    if (is_virtual && torch_cache_outgrows_segment(properties->location.id, size_bytes)) {
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    if (is_virtual) {
        torch_cache_before_handle(properties->location.id, size_bytes);
    } else {
        jax_note_create(__builtin_return_address(0));
    }
    process_lock();
    contexts_current_unlocking();
    limits_count_in(properties->location.id);
    is_virtual &= pager_manages(process.pager, properties->location.id);
    CUresult result = is_virtual ? segments_create_handle_unlocking(handle, size_bytes, properties)
                                 : CUDA_SUCCESS;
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
        handles_created(*handle, size_bytes, properties->location.id);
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
    handles_released(handle);
    process_unlock();
    return record != NULL && handle == 0 ? CUDA_SUCCESS : REAL(cuMemRelease)(handle);
}

static CUresult map_by_driver(CUdeviceptr address, size_t size_bytes, size_t offset,
                              CUmemGenericAllocationHandle handle, unsigned long long flags) {
    CUresult result = make_real(&handle);
    if (result == CUDA_SUCCESS) {
        result = REAL(cuMemMap)(address, size_bytes, offset, handle, flags);
    }
    if (result == CUDA_SUCCESS && process_mode() != MODE_OFF) {
        process_lock();
        handles_mapped(handle, address, size_bytes);
        process_unlock();
    }
    return result;
}

/* PyTorch also reserves an address range for a segment that it imports from another process.
 * memshim recognises such a range only here, when a handle that is not virtual is mapped in it. The
 * pager then cedes the whole range to the driver. */
CUresult cuMemMap(CUdeviceptr address, size_t size_bytes, size_t offset,
                  CUmemGenericAllocationHandle handle, unsigned long long flags) {
    if (segment_device(address) != NO_DEVICE) {
        torch_cache_forget_new_segment();
        process_lock();
        struct virtual_handle *record = segments_find(handle);
        bool is_ceded = record == NULL &&
                        pager_find_sparse(process.pager, address, &(struct allocation_facts){0}) &&
                        pager_cede(process.pager, address, true);
        CUresult result = record != NULL && offset == 0
                              ? segments_map_unlocking(record, address, size_bytes)
                              : CUDA_ERROR_NOT_SUPPORTED;
        process_unlock();
        if (!is_ceded) {
            return result;
        }
    }
    return map_by_driver(address, size_bytes, offset, handle, flags);
}

CUresult cuMemUnmap(CUdeviceptr address, size_t size_bytes) {
    if (segment_device(address) != NO_DEVICE) {
        return WITH_LOCK(segments_unmap_unlocking(address, size_bytes, torch_flush_free_cause()));
    }
    struct mapping *mappings =
        process_mode() != MODE_OFF ? WITH_LOCK(handles_begin_unmap(address, size_bytes)) : NULL;
    CUresult result = REAL(cuMemUnmap)(address, size_bytes);
    if (mappings != NULL) {
        process_lock();
        handles_end_unmap(mappings, result == CUDA_SUCCESS);
        process_unlock();
    }
    return result;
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
