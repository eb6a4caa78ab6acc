/* Hooks through which another process or device comes to hold memory. Under rule 5 that memory is
 * then locked on the device. */
#include "shim/hooks/sharing.h"
#include "core/text.h"
#include "shim/cuda/memory/handles.h"
#include "shim/cuda/memory/segments.h"
#include "shim/hooks/imports.h"
#include "shim/profiler/profiler.h"

/* Legacy IPC, and libraries that cache registrations, take a buffer to be its whole allocation. So
 * it is that wherever the device could hold it. */
bool sharing_find_buffer(const struct allocation_facts *allocation, uint64_t address,
                         uint64_t *start, uint64_t *end) {
    ASSERT_LOCKED();
    struct budget budget = pager_device_facts(process.pager, allocation->device).budget;
    bool is_divided = allocation->is_sparse || allocation->size_bytes > budget_most_bytes(&budget);
    if (is_divided && pager_find_tensor(process.pager, address, start, end)) {
        return true;
    }
    if (allocation->is_sparse) {
        return segments_find_mapping(address, start, end);
    }
    *start = allocation->start;
    *end = allocation->start + allocation->size_bytes;
    return address < *end;
}

static CUresult explain(enum status status, int device, uint64_t size_bytes, bool is_exact) {
    if (status == STATUS_OK) {
        return CUDA_SUCCESS;
    }
    profiler_warn(WARNING_REGISTRATION,
                  "%s that is registered or shared has to stay on the device, and could not be "
                  "brought within the limit of %s%s",
                  text_size(size_bytes).text,
                  text_size(pager_device_facts(process.pager, device).budget.limit_bytes).text,
                  is_exact ? ""
                           : "; that is its whole allocation, since memshim cannot tell how much "
                             "of it will be used, so give the buffer an allocation of its own");
    return CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult sharing_pin(uint64_t address, uint64_t size_bytes, bool *ours) {
    *ours = false;
    if (!process_manages()) {
        return CUDA_SUCCESS;
    }
    imports_await_library();
    process_lock();
    struct allocation_facts allocation;
    uint64_t start = address;
    uint64_t end = address;
    *ours = pager_find_allocation(process.pager, address, &allocation);
    CUresult result = CUDA_SUCCESS;
    if (*ours && size_bytes > 0) {
        end += MIN(size_bytes, allocation.end - address);
    } else if (*ours && !sharing_find_buffer(&allocation, address, &start, &end)) {
        result = CUDA_ERROR_INVALID_VALUE;
    }
    if (*ours && result == CUDA_SUCCESS) {
        result = explain(pager_keep_on_device_unlocking(process.pager, start, end),
                         allocation.device, end - start, end - start < allocation.size_bytes);
    }
    process_unlock();
    return result;
}

CUresult sharing_lend(const struct allocation_facts *allocation) {
    imports_await_library();
    process_lock();
    struct allocation_facts now;
    CUresult result =
        pager_find_allocation(process.pager, allocation->start, &now) && now.id == allocation->id
            ? explain(pager_lend_unlocking(process.pager, now.start, true), now.device,
                      now.size_bytes, false)
            : CUDA_ERROR_INVALID_VALUE;
    process_unlock();
    return result;
}

/* RDMA libraries set SYNC_MEMOPS on a buffer as they register it. */
CUresult cuPointerSetAttribute(const void *value, CUpointer_attribute attribute,
                               CUdeviceptr address) {
    bool ours = false;
    CUresult result = attribute == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS ? sharing_pin(address, 0, &ours)
                                                                    : CUDA_SUCCESS;
    return ours ? result : REAL(cuPointerSetAttribute)(value, attribute, address);
}

CUresult cuMemGetHandleForAddressRange(void *handle, CUdeviceptr address, size_t size_bytes,
                                       CUmemRangeHandleType type, unsigned long long flags) {
    bool ours = false;
    CUresult result = sharing_pin(address, size_bytes, &ours);
    return result != CUDA_SUCCESS
               ? result
               : REAL(cuMemGetHandleForAddressRange)(handle, address, size_bytes, type, flags);
}

/* cuMemAlloc memory has no handle, and libraries use this call to tell. It is being registered,
 * though. */
CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle *handle, void *address) {
    bool ours = false;
    sharing_pin((uint64_t)address, 0, &ours);
    CUresult result =
        ours ? CUDA_ERROR_INVALID_VALUE : REAL(cuMemRetainAllocationHandle)(handle, address);
    if (result == CUDA_SUCCESS && process_mode() != MODE_OFF) {
        process_lock();
        handles_retained(*handle, (uint64_t)address);
        process_unlock();
    }
    return result;
}
