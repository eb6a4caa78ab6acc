/* Hooks that allocate and free device memory. */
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

/* Bad arguments go to the driver, for its own error. */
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

static bool find_start(CUdeviceptr address, struct allocation_facts *allocation) {
    return pager_find_allocation(process.pager, address, allocation) &&
           allocation->start == address && !allocation->is_sparse;
}

/* The driver's cuMemFree waits for the device, and programs rely on it. A wait would ruin a
 * capture; the addresses are held back until queued work is done in any case. */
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

/* The address may be another allocation's after the wait, if this one went with its context. */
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

/* False if the memory is the driver's to free. The stream is NULL unless it is freed in order. */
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
