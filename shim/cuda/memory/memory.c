#include "shim/cuda/memory/memory.h"
#include "shim/cuda/context/limits.h"
#include "shim/cuda/context/thread.h"
#include "shim/cuda/device/host_frames.h"
#include "shim/cuda/device/pools.h"
#include "shim/cuda/memory/decay_thread.h"
#include "shim/cuda/memory/unmanaged.h"
#include "shim/profiler/board.h"
#include "shim/profiler/exit.h"
#include "shim/profiler/profiler.h"

/* Where an allocation is to come from. */
struct placement {
    struct stream *stream; /* the taken record, for a stream-ordered allocation; otherwise NULL */
    struct context *context;
    int device;
    struct pool *pool;
    bool is_paged; /* The pager is to serve the allocation; otherwise the driver is. */
    CUresult failure;
};

static struct placement place_unlocking(const struct memory_request *request) {
    struct placement placement = {.device = NO_DEVICE};
    if (request->graph_node != NULL) {
        placement.device = request->graph_node->id;
        limits_count_in(placement.device);
        return placement;
    }
    if (request->stream == NULL) {
        placement.context = contexts_current_unlocking();
    } else if ((placement.stream = streams_take_unlocking(request->stream)) != NULL) {
        placement.context = placement.stream->context;
    }
    if (placement.context == NULL) {
        placement.failure = streams_failure(stream_or_default(request->stream, false));
        return placement;
    }
    placement.device = placement.context->device;
    limits_count_in(placement.device);
    if (placement.stream != NULL) {
        placement.pool = pools_find(request->pool, placement.device);
        placement.device = placement.pool != NULL ? placement.pool->device : NO_DEVICE;
    }
    bool is_capturing = false;
    placement.is_paged = pager_manages(process.pager, placement.device) && process_is_managing() &&
                         !request->requester.is_library && !request->requester.is_submitting &&
                         streams_is_capturing(request->stream, &is_capturing) == CUDA_SUCCESS &&
                         !is_capturing;
    return placement;
}

/* Returns why the allocation is passed through, as words that follow "because" in a warning. */
static const char *reason_for(const struct memory_request *request,
                              const struct placement *placement) {
    return placement->is_paged ? "it was allocated while a kernel that is not vetted was running"
           : request->requester.is_library || request->requester.is_submitting
               ? "NCCL, cuBLAS, cuDNN or a profiler allocated it for itself"
           : placement->pool != NULL || request->graph_node != NULL
               ? "it belongs to a CUDA graph"
               : "it comes from a memory pool that has a size limit or can be shared with other "
                 "processes";
}

/* Evicts pages to make room, and then has the driver allocate. No room is made from inside one of
 * this thread's own submissions, because the evictions would wait for the work being submitted. */
static CUresult pass_through_unlocking(const struct memory_request *request,
                                       const struct placement *placement) {
    if (placement->device != NO_DEVICE && !request->requester.is_submitting) {
        pager_make_room_unlocking(process.pager, placement->device, request->size_bytes);
    }
    process_unlock();
    CUresult result = WITH_MEMORY_GIVEN_BACK(request->ask_driver(request));
    process_lock();
    if (result == CUDA_SUCCESS) {
        unmanaged_add(*request->address, request->size_bytes, placement->device,
                      request->stream == NULL ? placement->context : NULL,
                      reason_for(request, placement));
    }
    return result;
}

static enum status take_from_pager_unlocking(const struct memory_request *request,
                                             const struct placement *placement, bool waits_long) {
    uint64_t address = 0;
    const struct allocation_request asked = {
        .device = placement->device,
        .size_bytes = request->size_bytes,
        .tracker = placement->stream != NULL ? placement->stream->tracker : NULL,
        .owner = {placement->pool == NULL ? placement->context : NULL, placement->pool},
        .waits_long = waits_long,
    };
    enum status status = STATUS_OK;
    uint64_t since_ns = 0;
    do {
        status = pager_allocate_unlocking(process.pager, asked, &address);
    } while (host_frames_await_ranks_unlocking(&since_ns, status == STATUS_NO_MEMORY));
    if (status == STATUS_OK) {
        if (placement->pool != NULL) {
            budget_charge(&placement->pool->use, request->size_bytes);
        }
        profiler_count_bytes((int64_t)request->size_bytes, false);
        *request->address = address;
    }
    return status;
}

enum budget_spent memory_budget_spent(int device) {
    return host_frames_are_other_ranks()                                ? SPENT_BY_RANKS
           : pager_device_facts(process.pager, device).host_was_refused ? SPENT_HOST_MEMORY
                                                                        : SPENT_HOST_LIMIT;
}

/* No page can be mapped while unbounded work is unfinished (safety rule 3, docs/architecture.md),
 * and the pager returns STATUS_BLOCKED if that work outlasts the deadline. The driver's own
 * allocator still works then, so the memory comes from the driver, even beyond the device limit. If
 * the driver is out of memory too, the pager is asked again with a much longer timeout. */
static CUresult allocate_unlocking(struct memory_request request, struct placement placement) {
    enum status status = placement.is_paged ? take_from_pager_unlocking(&request, &placement, false)
                                            : STATUS_BLOCKED;
    CUresult result = status == STATUS_BLOCKED ? pass_through_unlocking(&request, &placement)
                      : status == STATUS_OK    ? CUDA_SUCCESS
                                               : CUDA_ERROR_OUT_OF_MEMORY;
    if (status == STATUS_BLOCKED && result == CUDA_ERROR_OUT_OF_MEMORY && placement.is_paged &&
        take_from_pager_unlocking(&request, &placement, true) == STATUS_OK) {
        result = CUDA_SUCCESS;
    }
    if (result == CUDA_ERROR_OUT_OF_MEMORY) {
        profiler_refusal(status == STATUS_BLOCKED ? SPENT_DEVICE
                                                  : memory_budget_spent(placement.device),
                         request.size_bytes);
    } else if (result == CUDA_SUCCESS && !request.requester.is_library) {
        profiler_allocated_unlocking(*request.address, request.size_bytes);
    }
    return result;
}

CUresult memory_allocate(struct memory_request request) {
    if (process_mode() == MODE_OFF || request.address == NULL || request.size_bytes == 0) {
        return request.ask_driver(&request);
    }
    process_lock();
    struct placement placement = place_unlocking(&request);
    CUresult result = placement.failure != CUDA_SUCCESS ? placement.failure
                                                        : allocate_unlocking(request, placement);
    streams_release(placement.stream);
    process_unlock();
    if (placement.is_paged) {
        decay_thread_start();
    }
    if (result == CUDA_ERROR_OUT_OF_MEMORY) {
        exit_refresh_report();
    }
    board_refresh();
    return result;
}

void memory_free(const struct allocation_facts *allocation, const struct tracker *tracker,
                 enum free_cause cause) {
    ASSERT_LOCKED();
    struct pool *pool = allocation->owner.pool;
    if (pool != NULL) {
        pool->use.used_bytes -= allocation->size_bytes;
    }
    profiler_freed(allocation->start);
    profiler_count_bytes(-(int64_t)allocation->size_bytes, false);
    pager_free(process.pager, allocation->start, thread_state(), tracker, cause);
}

static void free_if_owned(const struct allocation_facts *allocation, const void *context) {
    if (allocation->owner.context == context) {
        memory_free(allocation, NULL, FREE_BY_PROGRAM);
    }
}

void memory_forget_context(const struct context *context) {
    ASSERT_LOCKED();
    unmanaged_forget_context(context);
    pager_visit_allocations(process.pager, context->device, free_if_owned, context);
}
