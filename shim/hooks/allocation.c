/* Hooks on the calls that allocate and free device memory.
 *
 * Each allocating hook fills in a memory_request, and shim/cuda/memory/memory.h decides whether the
 * pager serves the request or the driver does. The ask_* functions repeat the program's own call
 * for memory that is passed through to the driver. A free goes to the pager if the address is in
 * the pager's range, and otherwise to the driver. */
#include "shim/cuda/memory/memory.h"
#include "shim/cuda/memory/unmanaged.h"
#include "shim/cuda/submit/submission.h"
#include "shim/cuda/submit/waiting.h"
#include "shim/frameworks/torch/cache.h"
#include "shim/frameworks/torch/flush.h"
#include "shim/hooks/imports.h"
#include "shim/hooks/requester.h"
#include "shim/profiler/profiler.h"

enum { PITCH_ALIGNMENT = 512 };

#define ALLOCATE(...) allocate((struct memory_request){.requester = REQUESTER(), __VA_ARGS__})

static CUresult allocate(struct memory_request request) {
    imports_check();
    if (request.stream == NULL) {
        torch_cache_before_allocation(request.size_bytes);
    }
    return memory_allocate(request);
}

static CUresult ask_plain(const struct memory_request *request) {
    return REAL(cuMemAlloc_v2)(request->address, request->size_bytes);
}

CUresult cuMemAlloc_v2(CUdeviceptr *address, size_t size_bytes) {
    return ALLOCATE(.address = address, .size_bytes = size_bytes, .ask_driver = ask_plain);
}

struct pitched {
    size_t *pitch;
    size_t width_bytes, height;
    unsigned element_bytes;
};

static CUresult ask_pitched(const struct memory_request *request) {
    const struct pitched *shape = request->arguments;
    return REAL(cuMemAllocPitch_v2)(request->address, shape->pitch, shape->width_bytes,
                                    shape->height, shape->element_bytes);
}

/* A call with bad arguments is passed to the driver, so that the driver chooses the error code. */
CUresult cuMemAllocPitch_v2(CUdeviceptr *address, size_t *pitch, size_t width_bytes, size_t height,
                            unsigned element_bytes) {
    size_t row_bytes = ROUND_UP(width_bytes, PITCH_ALIGNMENT);
    size_t size_bytes = 0;
    if (pitch == NULL || (element_bytes != 4 && element_bytes != 8 && element_bytes != 16) ||
        __builtin_mul_overflow(row_bytes, height, &size_bytes) || size_bytes == 0) {
        return REAL(cuMemAllocPitch_v2)(address, pitch, width_bytes, height, element_bytes);
    }
    *pitch = row_bytes;
    return ALLOCATE(.address = address, .size_bytes = size_bytes, .ask_driver = ask_pitched,
                    .arguments = &(struct pitched){pitch, width_bytes, height, element_bytes});
}

CUresult cuMemAllocManaged(CUdeviceptr *address, size_t size_bytes, unsigned flags) {
    CUresult result = REAL(cuMemAllocManaged)(address, size_bytes, flags);
    if (result == CUDA_SUCCESS && process_mode() != MODE_OFF) {
        process_lock();
        unmanaged_add(*address, size_bytes, NO_DEVICE, contexts_current_unlocking(),
                      "it is managed memory, which the driver pages itself");
        process_unlock();
    }
    return result;
}

static CUresult ask_in_order(const struct memory_request *request) {
    return request->pool == NULL
               ? REAL(cuMemAllocAsync)(request->address, request->size_bytes, request->stream)
               : REAL(cuMemAllocFromPoolAsync)(request->address, request->size_bytes, request->pool,
                                               request->stream);
}

HOOK_BOTH_FORMS(cuMemAllocAsync, _ptsz, (CUdeviceptr * address, size_t size_bytes, CUstream stream),
                process_mode() == MODE_OFF
                    ? real(address, size_bytes, stream)
                    : ALLOCATE(.address = address, .size_bytes = size_bytes,
                               .ask_driver = ask_in_order,
                               .stream = stream_or_default(stream, per_thread)))

HOOK_BOTH_FORMS(cuMemAllocFromPoolAsync, _ptsz,
                (CUdeviceptr * address, size_t size_bytes, CUmemoryPool pool, CUstream stream),
                process_mode() == MODE_OFF || pool == NULL
                    ? real(address, size_bytes, pool, stream)
                    : ALLOCATE(.address = address, .size_bytes = size_bytes,
                               .ask_driver = ask_in_order,
                               .stream = stream_or_default(stream, per_thread), .pool = pool))

/* Returns whether one of the pager's allocations starts exactly at `address`. The address range of
 * an expandable segment does not count, because cuMemFree cannot free such a range. */
static bool find_start(CUdeviceptr address, struct allocation_facts *allocation) {
    return pager_find_allocation(process.pager, address, allocation) &&
           allocation->start == address && !allocation->is_sparse;
}

/* Waits for the context that owns the memory, because the driver's cuMemFree does so and programs
 * rely on that wait. The wait is skipped while a capture is open, since it would invalidate the
 * capture. Skipping is safe: the pager holds freed addresses back until the queued work is done. */
static CUresult wait_before_free_unlocking(const struct context *owner) {
    if (owner == NULL || !pager_begin_context_wait(process.pager)) {
        return CUDA_SUCCESS;
    }
    CUcontext handle = owner->handle;
    process_unlock();
    waiting_drive_until_idle();
    enum entry entry = contexts_enter(handle);
    CUresult result =
        entry != ENTRY_FAILED ? waiting_done(REAL(cuCtxSynchronize)()) : CUDA_ERROR_INVALID_CONTEXT;
    contexts_leave(entry);
    process_lock();
    pager_end_context_wait(process.pager);
    return result;
}

/* Frees synchronously. The allocation is looked up again after the wait, because its context may
 * have been destroyed meanwhile and the address given to another allocation. */
static CUresult free_now_unlocking(CUdeviceptr address, enum free_cause cause) {
    struct allocation_facts asked;
    struct allocation_facts found;
    CUresult result = find_start(address, &asked) ? wait_before_free_unlocking(asked.owner.context)
                                                  : CUDA_ERROR_INVALID_VALUE;
    if (result == CUDA_SUCCESS && find_start(address, &found) && found.id == asked.id) {
        memory_free(&found, NULL, cause);
        if (cause == FREE_BY_PROGRAM) {
            pager_decay_now_unlocking(process.pager, found.device, DECAY_AFTER_FREE);
        }
    }
    return result;
}

static CUresult free_in_order_unlocking(CUdeviceptr address, CUstream handle,
                                        enum free_cause cause) {
    struct stream *stream = streams_take_unlocking(handle);
    struct allocation_facts allocation;
    bool is_capturing = false;
    CUresult result = streams_is_capturing(handle, &is_capturing);
    if (result == CUDA_SUCCESS && !is_capturing && find_start(address, &allocation)) {
        memory_free(&allocation, stream != NULL ? stream->tracker : NULL, cause);
    } else if (result == CUDA_SUCCESS) {
        result = CUDA_ERROR_INVALID_VALUE;
    }
    streams_release(stream);
    return result;
}

/* Frees the memory if the pager manages the address, and stores the outcome in `*result`. Returns
 * false if the caller must ask the driver to free the memory. `stream` is NULL unless the free is
 * stream-ordered. */
static bool free_if_paged(CUdeviceptr address, CUstream stream, CUresult *result) {
    if (process_mode() == MODE_OFF) {
        return false;
    }
    process_lock();
    bool is_paged = pager_device_at(process.pager, address) != NO_DEVICE;
    if (is_paged) {
        enum free_cause cause = torch_flush_free_cause();
        *result = stream != NULL ? free_in_order_unlocking(address, stream, cause)
                                 : free_now_unlocking(address, cause);
    } else {
        unmanaged_remove(address);
    }
    process_unlock();
    return is_paged;
}

CUresult cuMemFree_v2(CUdeviceptr address) {
    CUresult result = CUDA_SUCCESS;
    return free_if_paged(address, NULL, &result) ? result : REAL(cuMemFree_v2)(address);
}

HOOK_BOTH_FORMS(cuMemFreeAsync, _ptsz, (CUdeviceptr address, CUstream stream), ({
                    CUresult result = CUDA_SUCCESS;
                    free_if_paged(address, stream_or_default(stream, per_thread), &result)
                        ? result
                        : real(address, stream);
                }))
