#include "shim/cuda/memory.h"
#include "core/pager/memory/allocate.h"
#include "shim/cuda/pools.h"
#include "shim/cuda/unmanaged.h"
#include "shim/hooks/imports.h"
#include "shim/profiler/exit.h"
#include "shim/profiler/profiler.h"

#include <utlist.h>

struct placement {
    struct context *context;
    int device;
    const struct tracker *tracker;
    struct pool *pool;
    struct space *space; /* NULL if it is to be passed through */
};

static struct placement place(const struct memory_request *request) {
    struct placement placement = {.device = NO_DEVICE};
    struct stream *stream = request->stream != NULL ? streams_find(request->stream) : NULL;
    placement.context = request->stream == NULL ? devices_current_context()
                        : stream != NULL        ? stream->context
                                                : NULL;
    if (placement.context == NULL) {
        return placement;
    }
    placement.device = placement.context->device;
    devices_count_in(placement.device);
    if (stream != NULL) {
        placement.tracker = &stream->tracker;
        placement.pool = pools_find(request->pool, placement.device);
        placement.device = placement.pool != NULL ? placement.pool->device : NO_DEVICE;
    }
    if (placement.device != NO_DEVICE && process_is_managing() && !request->passes_through &&
        thread.submissions == 0 && !streams_is_capturing(request->stream)) {
        placement.space = process.pager.spaces[placement.device];
    }
    return placement;
}

static CUresult ask_driver(const struct memory_request *request) {
    if (request->stream == NULL) {
        return REAL(cuMemAlloc_v2)(request->address, request->size_bytes);
    }
    return request->pool == NULL
               ? REAL(cuMemAllocAsync)(request->address, request->size_bytes, request->stream)
               : REAL(cuMemAllocFromPoolAsync)(request->address, request->size_bytes, request->pool,
                                               request->stream);
}

/* Inside a submission of its own thread, making room would wait for that very work. */
static CUresult pass_through(const struct memory_request *request,
                             const struct placement *placement) {
    if (placement->device != NO_DEVICE && thread.submissions == 0) {
        unmanaged_make_room(placement->device, request->size_bytes);
    }
    process_unlock();
    CUresult result = WITH_MEMORY_GIVEN_BACK(ask_driver(request));
    process_lock();
    if (result == CUDA_SUCCESS) {
        unmanaged_add(*request->address, request->size_bytes, placement->device,
                      request->stream == NULL ? placement->context : NULL);
    }
    return result;
}

static enum status take_from_space(const struct memory_request *request,
                                   const struct placement *placement, bool patient) {
    struct allocation *allocation = NULL;
    enum status status = allocate_memory(
        &process.pager, placement->space,
        (struct request){request->size_bytes, placement->tracker, .patient = patient}, &allocation);
    if (status == STATUS_OK) {
        allocation->context = placement->pool == NULL ? placement->context : NULL;
        allocation->pool = placement->pool;
        if (placement->pool != NULL) {
            budget_charge(&placement->pool->use, request->size_bytes);
        }
        budget_charge(&process.run.allocated, request->size_bytes);
        *request->address = allocation->start;
    }
    return status;
}

static enum budget_spent budget_spent_in(const struct space *space) {
    return space == NULL                                                ? SPENT_DEVICE
           : space->pages.frames.tiers[TIER_HOST].ceiling != UINT32_MAX ? SPENT_HOST_MEMORY
                                                                        : SPENT_HOST_LIMIT;
}

/* When unbounded work will not finish, no page can be mapped (rule 3). The driver's own allocator
 * still works then, so the memory comes from there, even beyond the device limit. */
CUresult memory_allocate(struct memory_request request) {
    if (process_mode() == MODE_OFF || request.address == NULL || request.size_bytes == 0) {
        return ask_driver(&request);
    }
    if (request.stream == NULL) {
        imports_check();
    }
    process_lock();
    struct placement placement = place(&request);
    enum status status =
        placement.space != NULL ? take_from_space(&request, &placement, false) : STATUS_BLOCKED;
    CUresult result = status == STATUS_BLOCKED ? pass_through(&request, &placement)
                      : status == STATUS_OK    ? CUDA_SUCCESS
                                               : CUDA_ERROR_OUT_OF_MEMORY;
    if (status == STATUS_BLOCKED && result == CUDA_ERROR_OUT_OF_MEMORY && placement.space != NULL &&
        take_from_space(&request, &placement, true) == STATUS_OK) {
        result = CUDA_SUCCESS;
    }
    if (result == CUDA_ERROR_OUT_OF_MEMORY) {
        profiler_refusal(budget_spent_in(status == STATUS_BLOCKED ? NULL : placement.space),
                         request.size_bytes);
    } else if (result == CUDA_SUCCESS && !request.passes_through) {
        profiler_allocated(*request.address, request.size_bytes);
    }
    process_unlock();
    if (result == CUDA_ERROR_OUT_OF_MEMORY) {
        exit_refresh_report();
    }
    return result;
}

void memory_free(struct allocation *allocation, const struct tracker *tracker) {
    struct pool *pool = allocation->pool;
    if (pool != NULL) {
        pool->use.used_bytes -= allocation->size_bytes;
    }
    profiler_freed(allocation->start);
    process.run.allocated.used_bytes -= allocation->size_bytes;
    allocate_free(&process.pager, allocation, thread_state(), tracker);
}

void memory_forget_context(const struct context *context) {
    unmanaged_forget_context(context);
    struct space *space = process.pager.spaces[context->device];
    struct allocation *allocation = NULL;
    struct allocation *next = NULL;
    DL_FOREACH_SAFE (space != NULL ? space->allocations : NULL, allocation, next) {
        if (allocation->context == context) {
            memory_free(allocation, NULL);
        }
    }
}
