/* Hooks on the program's own virtual memory calls, which are passed through and counted. */
#include "shim/cuda/unmanaged.h"

CUresult cuMemCreate(CUmemGenericAllocationHandle *handle, size_t size_bytes, const CUmemAllocationProp *properties,
                     unsigned long long flags) {
    if (process_mode() == MODE_OFF || properties == NULL || properties->location.type != CU_MEM_LOCATION_TYPE_DEVICE ||
        (unsigned)properties->location.id >= MAX_DEVICES) {
        return REAL(cuMemCreate)(handle, size_bytes, properties, flags);
    }
    process_lock();
    unmanaged_make_room(properties->location.id, size_bytes);
    process_unlock();
    CUresult result = WITH_MEMORY_GIVEN_BACK(REAL(cuMemCreate)(handle, size_bytes, properties, flags));
    if (result == CUDA_SUCCESS) {
        process_lock();
        unmanaged_add(~*handle, size_bytes, properties->location.id, NULL);
        process_unlock();
    }
    return result;
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
    if (process_mode() != MODE_OFF) {
        process_lock();
        unmanaged_remove(~handle);
        process_unlock();
    }
    return REAL(cuMemRelease)(handle);
}
