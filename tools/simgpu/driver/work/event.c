/* CUDA events. Recording an event puts a mark (work/queue.h) in the stream. Elapsed times come from
 * the virtual clock. */
#include "work/capture.h"
#include "work/stream.h"

#include <stdlib.h>

struct CUevent_st {
    CUcontext context;
    unsigned flags;
    struct mark *mark;
    uint64_t capture_id; /* the capture in which the event was last recorded, or 0 */
    CUstream captured_stream;
};

CUresult cuEventCreate(CUevent *event, unsigned flags) {
    SIM_ENTER(NEEDS_CONTEXT);
    *event = sim_alloc(sizeof **event);
    **event = (struct CUevent_st){.context = context_current(), .flags = flags};
    sim.stats.events++;
    sim_spend_us(1);
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy_v2(CUevent event) {
    SIM_ENTER(NEEDS_INIT);
    REQUIRE(event != NULL, CUDA_ERROR_INVALID_HANDLE);
    mark_release(event->mark);
    free(event);
    sim.stats.events--;
    return CUDA_SUCCESS;
}

static CUresult record(CUevent event, CUstream handle) {
    CUstream stream = NULL;
    TRY(stream_resolve(handle, &stream));
    REQUIRE(event != NULL && event->context == stream->context, CUDA_ERROR_INVALID_HANDLE);
    sim_spend_us(1);
    event->capture_id = capture_id(stream);
    event->captured_stream = stream;
    if (event->capture_id == 0) {
        TRY(stream_order(stream));
        mark_release(event->mark);
        event->mark = queue_mark(stream);
        stream->last_serial = sim.serial;
    }
    return CUDA_SUCCESS;
}

static CUresult follow(CUstream handle, CUevent event) {
    CUstream stream = NULL;
    TRY(stream_resolve(handle, &stream));
    REQUIRE(event != NULL, CUDA_ERROR_INVALID_HANDLE);
    sim_spend_us(1);
    if (event->capture_id != 0) {
        return capture_join(stream, event->capture_id, event->captured_stream);
    }
    if (event->mark == NULL) {
        return CUDA_SUCCESS;
    }
    if (stream->capture != NULL) {
        return capture_ruin(capture_id(stream), CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
    }
    TRY(stream_order(stream));
    queue_follow(stream, event->mark);
    stream->last_serial = sim.serial;
    return CUDA_SUCCESS;
}

SIM_STREAM_CALL(cuEventRecord, _ptsz, (CUevent event, CUstream stream), record(event, stream))
SIM_STREAM_CALL(cuEventRecordWithFlags, _ptsz, (CUevent event, CUstream stream, unsigned flags),
                flags == 0 ? record(event, stream) : CUDA_ERROR_NOT_SUPPORTED)
SIM_STREAM_CALL(cuStreamWaitEvent, _ptsz, (CUstream stream, CUevent event, unsigned flags),
                flags == 0 ? follow(stream, event) : CUDA_ERROR_NOT_SUPPORTED)

/* Records the event on an internal stream that first waits for every other stream of the
 * context. */
CUresult cuCtxRecordEvent(CUcontext context, CUevent event) {
    SIM_ENTER(NEEDS_INIT);
    REQUIRE(sim.config.driver_version >= 12050, CUDA_ERROR_NOT_SUPPORTED);
    REQUIRE(context != NULL && event != NULL && event->context == context,
            CUDA_ERROR_INVALID_HANDLE);
    TRY(capture_check_context_wait(context));
    if (context->follower == NULL || context->follower->destroyed) {
        context->follower = stream_create(context, CU_STREAM_NON_BLOCKING, 0);
    }
    for (CUstream stream = stream_first(); stream != NULL; stream = stream->next) {
        if (stream->context == context && stream != context->follower && queue_is_busy(stream)) {
            stream_join(context->follower, stream);
        }
    }
    return record(event, context->follower);
}

static CUresult check_waitable(CUevent event) {
    REQUIRE(event != NULL, CUDA_ERROR_INVALID_HANDLE);
    REQUIRE(event->context->active, CUDA_ERROR_CONTEXT_IS_DESTROYED);
    return event->capture_id == 0 ? CUDA_SUCCESS
                                  : capture_ruin(event->capture_id, CUDA_ERROR_CAPTURED_EVENT);
}

static CUresult query(CUevent event) {
    TRY(check_waitable(event));
    bool done = event->mark == NULL || queue_poll(event->mark->stream, event->mark);
    TRY(sim.fault);
    return done ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult cuEventQuery(CUevent event) {
    SIM_ENTER(NEEDS_INIT | UNSAFE_IN_CAPTURE | ONLY_POLLS);
    return query(event);
}

CUresult cuEventSynchronize(CUevent event) {
    SIM_ENTER(NEEDS_INIT | UNSAFE_IN_CAPTURE);
    TRY(check_waitable(event));
    struct mark *mark = event->mark;
    if (mark != NULL) {
        mark->references++;
        queue_wait(mark->stream, mark);
        mark_release(mark);
    }
    return sim.fault;
}

CUresult cuEventElapsedTime_v2(float *milliseconds, CUevent start, CUevent end) {
    SIM_ENTER(NEEDS_INIT);
    REQUIRE(start != NULL && end != NULL && start->mark != NULL && end->mark != NULL &&
                ((start->flags | end->flags) & CU_EVENT_DISABLE_TIMING) == 0,
            CUDA_ERROR_INVALID_HANDLE);
    TRY(query(start));
    TRY(query(end));
    *milliseconds = (float)(((double)end->mark->time_ns - (double)start->mark->time_ns) / 1e6);
    return CUDA_SUCCESS;
}

CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end) {
    return cuEventElapsedTime_v2(milliseconds, start, end);
}
