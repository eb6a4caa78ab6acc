#include "shim/cuda/streams.h"
#include "shim/cuda/thread.h"

#include <utlist.h>

enum { CONTEXT_EVENTS_SINCE = 12050 };

static struct stream *all;
static struct stream *by_handle;

static struct stream *add(CUstream handle, struct context *context) {
    struct stream *stream = context != NULL ? calloc(1, sizeof *stream) : NULL;
    if (stream != NULL) {
        stream->handle = handle;
        stream->context = context;
        stream->tracker.stream = stream;
        LL_PREPEND(all, stream);
    }
    return stream;
}

/* Freed addresses may still name a closed stream as their owner, until all earlier work is done. */
static void reap(void) {
    for (struct stream **link = &all; *link != NULL;) {
        struct stream *stream = *link;
        if (stream->closed && stream->closed_seq <= process.pager.timeline.done_seq) {
            *link = stream->next;
            timeline_forget(&process.pager.timeline, &stream->tracker);
            free(stream);
        } else {
            link = &stream->next;
        }
    }
}

static void close_stream(struct stream *stream) {
    tracker_fence(&stream->tracker, process.pager.timeline.gpu, false);
    stream->closed = true;
    stream->closed_seq = process.pager.timeline.seq;
    pager_poll(&process.pager);
    reap();
}

static struct stream *own_stream(struct context *context) {
    struct stream *stream = NULL;
    LL_SEARCH_SCALAR2(thread.own_streams, stream, context, context, next_own);
    if (stream == NULL && (stream = add(CU_STREAM_PER_THREAD, context)) != NULL) {
        stream->owner = &thread;
        stream->tracker.own_thread_only = process.run.driver_version < CONTEXT_EVENTS_SINCE;
        LL_PREPEND2(thread.own_streams, stream, next_own);
    }
    return stream;
}

/* An event on the legacy stream waits for, and holds up, every blocking stream. */
static struct stream *legacy_stream(struct context *context) {
    if (context->legacy == NULL && (context->legacy = add(CU_STREAM_LEGACY, context)) != NULL) {
        context->legacy->tracker.orders_others = true;
    }
    return context->legacy;
}

struct stream *streams_find(CUstream handle) {
    if (handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD) {
        struct context *context = devices_current_context();
        return context == NULL              ? NULL
               : handle == CU_STREAM_LEGACY ? legacy_stream(context)
                                            : own_stream(context);
    }
    struct stream *stream = NULL;
    HASH_FIND_PTR(by_handle, &handle, stream);
    CUcontext context = NULL;
    if (stream == NULL && REAL(cuStreamGetCtx)(handle, &context) == CUDA_SUCCESS &&
        (stream = add(handle, devices_find_context(context))) != NULL) {
        HASH_ADD_PTR(by_handle, handle, stream);
        stream->closed = stream->hh.tbl == NULL;
    }
    return stream != NULL && !stream->closed ? stream : NULL;
}

struct stream *streams_everything(struct context *context) {
    if (context->everything == NULL) {
        context->everything = add(NULL, context);
    }
    return context->everything;
}

struct stream *streams_create(struct context *context) {
    enum entry entry = context != NULL ? devices_enter(context->handle) : ENTRY_FAILED;
    CUstream handle = NULL;
    struct stream *stream = NULL;
    if (entry != ENTRY_FAILED &&
        REAL(cuStreamCreate)(&handle, CU_STREAM_NON_BLOCKING) == CUDA_SUCCESS &&
        (stream = add(handle, context)) == NULL) {
        REAL(cuStreamDestroy_v2)(handle);
    }
    devices_leave(entry);
    return stream;
}

bool streams_is_capturing(CUstream handle) {
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    return process.pager.timeline.captures > 0 && handle != NULL && handle != CU_STREAM_LEGACY &&
           INSIST(REAL(cuStreamIsCapturing)(handle, &status)) == CUDA_SUCCESS &&
           status != CU_STREAM_CAPTURE_STATUS_NONE;
}

/* Where the stream cannot be named from here, an event on its whole context serves. Neither that
 * nor an event on the legacy stream may meet a capture. */
bool streams_record(const struct stream *stream, CUevent *event, unsigned flags) {
    bool whole_context = stream->handle == NULL || stream->closed ||
                         (stream->owner != NULL && stream->owner != &thread);
    if (process.pager.timeline.captures > 0 &&
        (whole_context || stream->handle == CU_STREAM_LEGACY ||
         streams_is_capturing(stream->handle))) {
        return false;
    }
    enum entry entry = devices_enter(stream->context->handle);
    bool recorded = entry != ENTRY_FAILED &&
                    (*event != NULL || REAL(cuEventCreate)(event, flags) == CUDA_SUCCESS) &&
                    (whole_context ? REAL(cuCtxRecordEvent)(stream->context->handle, *event)
                                   : REAL(cuEventRecord)(*event, stream->handle)) == CUDA_SUCCESS;
    devices_leave(entry);
    return recorded;
}

void streams_close(CUstream handle) {
    struct stream *stream = NULL;
    HASH_FIND_PTR(by_handle, &handle, stream);
    if (stream != NULL) {
        HASH_DEL(by_handle, stream);
        close_stream(stream);
    }
}

/* The driver may already have let go of an exiting thread's state, so no call is made to it. */
void streams_close_own(void) {
    for (; thread.own_streams != NULL; thread.own_streams = thread.own_streams->next_own) {
        thread.own_streams->closed = true;
        thread.own_streams->closed_seq = process.pager.timeline.seq;
    }
}

void streams_forget_context(const struct context *context) {
    struct stream *stream = NULL;
    LL_FOREACH (all, stream) {
        if (stream->context != context) {
            continue;
        }
        timeline_forget(&process.pager.timeline, &stream->tracker);
        if (stream->hh.tbl != NULL && !stream->closed) {
            HASH_DEL(by_handle, stream);
        }
        stream->context = NULL;
        stream->closed |= stream->owner == NULL;
        stream->closed_seq = process.pager.timeline.seq;
    }
    reap();
}
