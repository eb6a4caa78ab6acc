/* Hooks through which someone else comes to hold memory. Under rule 5 it then never moves. */
#include "shim/hooks/sharing.h"
#include "shim/process/process.h"

CUresult sharing_pin(uint64_t address, bool *ours) {
    *ours = false;
    if (!process_manages()) {
        return CUDA_SUCCESS;
    }
    process_lock();
    *ours = pager_find_allocation(process.pager, address, &(struct allocation_facts){0});
    bool pinned = !*ours || pager_pin_allocation_unlocking(process.pager, address) == STATUS_OK;
    process_unlock();
    return pinned ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

/* RDMA libraries set SYNC_MEMOPS on a buffer as they register it. */
CUresult cuPointerSetAttribute(const void *value, CUpointer_attribute attribute,
                               CUdeviceptr address) {
    bool ours = false;
    CUresult result =
        attribute == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS ? sharing_pin(address, &ours) : CUDA_SUCCESS;
    return ours ? result : REAL(cuPointerSetAttribute)(value, attribute, address);
}

CUresult cuMemGetHandleForAddressRange(void *handle, CUdeviceptr address, size_t size_bytes,
                                       CUmemRangeHandleType type, unsigned long long flags) {
    bool ours = false;
    CUresult result = sharing_pin(address, &ours);
    return result != CUDA_SUCCESS
               ? result
               : REAL(cuMemGetHandleForAddressRange)(handle, address, size_bytes, type, flags);
}

/* cuMemAlloc memory has no handle, and libraries use this call to tell. It is being registered,
 * though. */
CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle *handle, void *address) {
    bool ours = false;
    sharing_pin((uint64_t)address, &ours);
    return ours ? CUDA_ERROR_INVALID_VALUE : REAL(cuMemRetainAllocationHandle)(handle, address);
}
