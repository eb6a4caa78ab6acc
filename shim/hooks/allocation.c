/* Hooks that allocate and free device memory. */
#include "core/pager/memory/allocate.h"
#include "shim/cuda/memory.h"
#include "shim/cuda/submission.h"
#include "shim/cuda/unmanaged.h"
#include "shim/cuda/waiting.h"
#include "shim/profiler/profiler.h"

enum { PITCH_ALIGNMENT = 512 };

/* Rule 5: NCCL shares its buffers, and cuBLAS's own are in no GEMM's arguments. Both link the
 * runtime statically, so they are the direct callers. A profiler may use its own unseen. */
static bool keeps_its_own_memory(const void *caller) {
    return thread.gemm != NULL || driver_is_in_library(caller, "libnccl") ||
           driver_is_in_library(caller, "libcublas") ||
           driver_is_in_library(caller, "libnvshmem") || driver_is_in_library(caller, "libcupti");
}

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t size_bytes) {
    return memory_allocate((struct memory_request){
        address, size_bytes, .passes_through = keeps_its_own_memory(__builtin_return_address(0))});
}

CUresult cuMemAllocPitch_v2(CUdeviceptr *address, size_t *pitch, size_t width_bytes, size_t height,
                            unsigned element_bytes) {
    size_t row_bytes = ROUND_UP(width_bytes, PITCH_ALIGNMENT);
    size_t size_bytes = 0;
    bool plain = pitch != NULL &&
                 (element_bytes == 4 || element_bytes == 8 || element_bytes == 16) &&
                 !__builtin_mul_overflow(row_bytes, height, &size_bytes) && size_bytes > 0;
    if (plain && process_manages()) {
        *pitch = row_bytes;
        return memory_allocate(
            (struct memory_request){.address = address, .size_bytes = size_bytes});
    }
    CUresult result = REAL(cuMemAllocPitch_v2)(address, pitch, width_bytes, height, element_bytes);
    if (result == CUDA_SUCCESS && plain && process_mode() != MODE_OFF) {
        process_lock();
        unmanaged_add(*address, *pitch * height, NO_DEVICE, devices_current_context());
        profiler_allocated(*address, *pitch * height);
        process_unlock();
    }
    return result;
}

CUresult cuMemAllocManaged(CUdeviceptr *address, size_t size_bytes, unsigned flags) {
    CUresult result = REAL(cuMemAllocManaged)(address, size_bytes, flags);
    if (result == CUDA_SUCCESS && process_mode() != MODE_OFF) {
        process_lock();
        unmanaged_add(*address, size_bytes, NO_DEVICE, devices_current_context());
        process_unlock();
    }
    return result;
}

HOOK_TWINS(cuMemAllocAsync, _ptsz, (CUdeviceptr * address, size_t size_bytes, CUstream stream),
           process_mode() == MODE_OFF ? real(address, size_bytes, stream)
                                      : memory_allocate((struct memory_request){
                                            address, size_bytes, thread.gemm != NULL,
                                            stream_or_default(stream, per_thread), NULL}))

HOOK_TWINS(cuMemAllocFromPoolAsync, _ptsz,
           (CUdeviceptr * address, size_t size_bytes, CUmemoryPool pool, CUstream stream),
           process_mode() == MODE_OFF || pool == NULL
               ? real(address, size_bytes, pool, stream)
               : memory_allocate((struct memory_request){address, size_bytes, thread.gemm != NULL,
                                                         stream_or_default(stream, per_thread),
                                                         pool}))

static struct allocation *allocation_starting_at(CUdeviceptr address) {
    struct allocation *allocation = pager_allocation_at(&process.pager, address);
    return allocation != NULL && allocation->start == address && !allocation->is_sparse ? allocation
                                                                                        : NULL;
}

/* Takes the lock, and keeps it only if the address is the pager's. */
static struct space *lock_if_managed(CUdeviceptr address) {
    if (process_mode() == MODE_OFF) {
        return NULL;
    }
    process_lock();
    struct space *space = pager_space_at(&process.pager, address);
    if (space == NULL) {
        unmanaged_remove(address);
        process_unlock();
    }
    return space;
}

/* The driver's cuMemFree waits for the device, and programs rely on it. A wait would ruin a
 * capture; the addresses are held back until queued work is done in any case. */
static CUresult wait_before_free(const struct allocation *allocation) {
    const struct context *owner = allocation->context;
    if (owner == NULL || process.pager.timeline.captures > 0) {
        return CUDA_SUCCESS;
    }
    CUcontext handle = owner->handle;
    process.pager.context_waits++;
    process_unlock();
    waiting_drive_until_idle();
    enum entry entry = devices_enter(handle);
    CUresult result =
        entry != ENTRY_FAILED ? waiting_done(REAL(cuCtxSynchronize)()) : CUDA_ERROR_INVALID_CONTEXT;
    devices_leave(entry);
    process_lock();
    process.pager.context_waits--;
    return result;
}

CUresult cuMemFree_v2(CUdeviceptr address) {
    struct space *space = lock_if_managed(address);
    if (space == NULL) {
        return REAL(cuMemFree_v2)(address);
    }
    struct allocation *allocation = allocation_starting_at(address);
    CUresult result = allocation != NULL ? wait_before_free(allocation) : CUDA_ERROR_INVALID_VALUE;
    if (result == CUDA_SUCCESS && (allocation = allocation_starting_at(address)) != NULL) {
        memory_free(allocation, NULL);
        allocate_tidy(&process.pager, space, true);
    }
    process_unlock();
    return result;
}

static CUresult free_in_order(CUdeviceptr address, CUstream handle) {
    struct allocation *allocation = allocation_starting_at(address);
    CUresult result = CUDA_ERROR_INVALID_VALUE;
    if (allocation != NULL && !streams_is_capturing(handle)) {
        struct stream *stream = streams_find(handle);
        memory_free(allocation, stream != NULL ? &stream->tracker : NULL);
        result = CUDA_SUCCESS;
    }
    process_unlock();
    return result;
}

HOOK_TWINS(cuMemFreeAsync, _ptsz, (CUdeviceptr address, CUstream stream),
           lock_if_managed(address) != NULL
               ? free_in_order(address, stream_or_default(stream, per_thread))
               : real(address, stream))
