/* The functions of sharing.h, and the hooks on the calls with which a library registers memory for
 * another process or device. Registered memory is locked on the device. */
#include "shim/hooks/sharing.h"
#include "core/text.h"
#include "shim/cuda/memory/handles.h"
#include "shim/cuda/memory/segments.h"
#include "shim/hooks/imports.h"
#include "shim/profiler/profiler.h"

/* Legacy IPC, and libraries that cache registrations, assume that a buffer is a whole allocation.
 * So the buffer is the whole allocation whenever the device could hold that much. In a larger
 * allocation or an expandable segment, the buffer is the tensor at the address, if one is known.
 * Failing that, in an expandable segment the buffer is the mapping at the address. */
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

/* Converts the pager's status to a CUresult, and warns on failure. `is_exact` is false if the range
 * is a whole allocation, of which the program may need only a part. */
static CUresult explain(enum status status, int device, uint64_t size_bytes, bool is_exact) {
    if (status == STATUS_OK) {
        return CUDA_SUCCESS;
    }
    profiler_warn(WARNING_REGISTRATION,
                  "%s that is registered or shared has to stay on the device, but could not be "
                  "moved there within the device limit of %s%s",
                  text_size(size_bytes).text,
                  text_size(pager_device_facts(process.pager, device).budget.limit_bytes).text,
                  is_exact
                      ? ""
                      : ". That size is the buffer's whole allocation, because memshim does not "
                        "know which part will be used. Give the buffer an allocation of its own");
    return CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult sharing_lock_on_device(uint64_t address, uint64_t size_bytes, bool *ours) {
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
    CUresult result = attribute == CU_POINTER_ATTRIBUTE_SYNC_MEMOPS
                          ? sharing_lock_on_device(address, 0, &ours)
                          : CUDA_SUCCESS;
    return ours ? result : REAL(cuPointerSetAttribute)(value, attribute, address);
}

CUresult cuMemGetHandleForAddressRange(void *handle, CUdeviceptr address, size_t size_bytes,
                                       CUmemRangeHandleType type, unsigned long long flags) {
    bool ours = false;
    CUresult result = sharing_lock_on_device(address, size_bytes, &ours);
    return result != CUDA_SUCCESS
               ? result
               : REAL(cuMemGetHandleForAddressRange)(handle, address, size_bytes, type, flags);
}

/* Libraries use this call to distinguish cuMemCreate memory from cuMemAlloc memory, which has no
 * handle. So the call fails for the pager's memory. A library that asks is about to register the
 * buffer, so the buffer is locked on the device all the same. */
CUresult cuMemRetainAllocationHandle(CUmemGenericAllocationHandle *handle, void *address) {
    bool ours = false;
    sharing_lock_on_device((uint64_t)address, 0, &ours);
    CUresult result =
        ours ? CUDA_ERROR_INVALID_VALUE : REAL(cuMemRetainAllocationHandle)(handle, address);
    if (result == CUDA_SUCCESS && process_mode() != MODE_OFF) {
        process_lock();
        handles_retained(*handle, (uint64_t)address);
        process_unlock();
    }
    return result;
}
