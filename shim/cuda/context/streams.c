#include "shim/cuda/context/streams.h"
#include "shim/cuda/context/replay.h"
#include "shim/cuda/context/thread.h"
#include "shim/profiler/profiler.h"

#include <utlist.h>

/* The first driver version that has cuCtxRecordEvent. */
enum { CONTEXT_EVENTS_SINCE = 12050 };

/* The driver clamps this priority to the card's range. The digest kernel then starts as soon as a
 * multiprocessor has room for a block. */
enum { HIGHEST_PRIORITY = -1000 };

static struct stream *all;
static struct stream *by_handle;
static size_t closed_count;

/* Frees the closed streams whose work is done. */
static void reap(void) {
    if (closed_count == 0) {
        return;
    }
    pager_poll(process.pager);
    for (struct stream **link = &all; *link != NULL;) {
        struct stream *stream = *link;
        if (stream->is_closed && stream->users == 0 &&
            pager_remove_stream(process.pager, stream->tracker)) {
            *link = stream->next;
            closed_count--;
            free(stream);
        } else {
            link = &stream->next;
        }
    }
}

static struct stream *add(CUstream handle, struct context *context, struct stream_traits traits) {
    struct stream *stream = context != NULL ? malloc(sizeof *stream) : NULL;
    struct tracker *tracker =
        stream != NULL ? pager_add_stream(process.pager, stream, traits) : NULL;
    if (tracker == NULL) {
        free(stream);
        return NULL;
    }
    *stream = (struct stream){.handle = handle, .context = context, .tracker = tracker};
    LL_PREPEND(all, stream);
    return stream;
}

static void end_captures(struct stream *stream) {
    while (stream->captures > 0) {
        streams_end_capture(stream, NULL);
    }
}

static void mark_closed(struct stream *stream) {
    end_captures(stream);
    closed_count += !stream->is_closed;
    stream->is_closed = true;
}

/* Returns the record of this thread's per-thread default stream in the context. An exiting thread
 * may not call the driver and so cannot free its records. The next thread that creates such a
 * record frees them. */
static struct stream *own_stream(struct context *context) {
    for (struct stream **link = &thread.own_streams; *link != NULL;) {
        struct stream *stream = *link;
        if (stream->context == context) {
            return stream;
        }
        if (stream->context == NULL) {
            *link = stream->next_own;
            mark_closed(stream);
        } else {
            link = &stream->next_own;
        }
    }
    reap();
    struct stream_traits traits = {.own_thread_only =
                                       process.driver_version < CONTEXT_EVENTS_SINCE};
    struct stream *stream =
        thread_state() != NULL ? add(CU_STREAM_PER_THREAD, context, traits) : NULL;
    if (stream != NULL) {
        stream->owner = &thread;
        LL_PREPEND2(thread.own_streams, stream, next_own);
    }
    return stream;
}

/* Returns the record for a handle that the program did not create: NULL, CU_STREAM_LEGACY or
 * CU_STREAM_PER_THREAD. The legacy stream has the trait `orders_others`, because an event on it
 * waits for every blocking stream and delays their later work. */
static struct stream *implicit_stream(CUstream handle, struct context *context) {
    if (context == NULL || handle == CU_STREAM_PER_THREAD) {
        return context != NULL ? own_stream(context) : NULL;
    }
    struct stream **stream = handle == NULL ? &context->everything : &context->legacy;
    if (*stream == NULL) {
        *stream = add(handle, context, (struct stream_traits){.orders_others = handle != NULL});
    }
    return *stream;
}

static struct stream *known(CUstream handle) {
    struct stream *stream = NULL;
    HASH_FIND_PTR(by_handle, &handle, stream);
    return stream;
}

static struct stream *created_stream_unlocking(CUstream handle) {
    struct stream *stream = NULL;
    while ((stream = known(handle)) != NULL && contexts_may_be_ending(stream->context)) {
        process_pause_unlocking(UINT64_MAX);
    }
    CUcontext context_handle = NULL;
    if (stream != NULL || REAL(cuStreamGetCtx)(handle, &context_handle) != CUDA_SUCCESS) {
        return stream;
    }
    struct context *context = contexts_find_unlocking(context_handle);
    if (known(handle) == NULL &&
        (stream = add(handle, context, (struct stream_traits){0})) != NULL) {
        HASH_ADD_PTR(by_handle, handle, stream);
        if (stream->hh.tbl == NULL) {
            mark_closed(stream);
        }
    }
    return known(handle);
}

struct stream *streams_take_unlocking(CUstream handle) {
    ASSERT_LOCKED();
    struct stream *stream =
        handle == NULL || handle == CU_STREAM_LEGACY || handle == CU_STREAM_PER_THREAD
            ? implicit_stream(handle, contexts_current_unlocking())
            : created_stream_unlocking(handle);
    if (stream != NULL) {
        stream->users++;
    }
    return stream;
}

void streams_release(struct stream *stream) {
    ASSERT_LOCKED();
    if (stream != NULL) {
        stream->users--;
    }
}

/* Work needs no tracking in two cases. A NULL handle comes from a call to an unknown entry point,
 * which cannot be submitting work if there is no context. A device whose ordinal is MAX_DEVICES or
 * more is never given access to a page. */
CUresult streams_failure(CUstream handle) {
    ASSERT_LOCKED();
    CUcontext context = NULL;
    CUresult result = REAL(cuStreamGetCtx)(handle, &context);
    if (result != CUDA_SUCCESS) {
        return handle == NULL ? CUDA_SUCCESS : result;
    }
    CUdevice device = 0;
    REAL(cuCtxGetDevice)(&device);
    return process_is_managing() && device < MAX_DEVICES ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_SUCCESS;
}

struct stream *streams_create(struct context *context) {
    ASSERT_LOCKED();
    enum entry entry = context != NULL ? contexts_enter(context->handle) : ENTRY_FAILED;
    CUstream handle = NULL;
    struct stream *stream = NULL;
    if (entry != ENTRY_FAILED &&
        REAL(cuStreamCreateWithPriority)(&handle, CU_STREAM_NON_BLOCKING, HIGHEST_PRIORITY) ==
            CUDA_SUCCESS &&
        (stream = add(handle, context, (struct stream_traits){0})) == NULL) {
        REAL(cuStreamDestroy_v2)(handle);
    }
    contexts_leave(entry);
    return stream;
}

/* The stream's handle is unusable if the stream is the `everything` pseudo-stream, is closed, or is
 * another thread's per-thread stream. The event is then recorded on the whole context. While any
 * capture is open, no event may be recorded on a whole context or on the legacy stream. */
bool streams_record(const struct stream *stream, CUevent *event, unsigned flags) {
    ASSERT_LOCKED();
    bool whole_context = stream->handle == NULL || stream->is_closed ||
                         (stream->owner != NULL && stream->owner != &thread);
    bool is_capturing = false;
    if (stream->context == NULL || stream->is_paused ||
        (pager_is_capturing(process.pager) &&
         (whole_context || stream->handle == CU_STREAM_LEGACY ||
          streams_is_capturing(stream->handle, &is_capturing) != CUDA_SUCCESS || is_capturing))) {
        return false;
    }
    enum entry entry = contexts_enter(stream->context->handle);
    bool recorded = entry != ENTRY_FAILED &&
                    (*event != NULL || REAL(cuEventCreate)(event, flags) == CUDA_SUCCESS) &&
                    (whole_context ? REAL(cuCtxRecordEvent)(stream->context->handle, *event)
                                   : REAL(cuEventRecord)(*event, stream->handle)) == CUDA_SUCCESS;
    contexts_leave(entry);
    return recorded;
}

CUresult streams_is_capturing(CUstream handle, bool *is_capturing) {
    ASSERT_LOCKED();
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    CUresult result =
        pager_is_capturing(process.pager) && handle != NULL && handle != CU_STREAM_LEGACY
            ? REAL(cuStreamIsCapturing)(handle, &status)
            : CUDA_SUCCESS;
    *is_capturing = result == CUDA_SUCCESS && status != CU_STREAM_CAPTURE_STATUS_NONE;
    return result;
}

struct stream_target streams_take_target_unlocking(CUstream handle) {
    ASSERT_LOCKED();
    if (!process_is_managing()) {
        return (struct stream_target){0};
    }
    struct stream *stream = streams_take_unlocking(handle);
    if (stream == NULL) {
        return (struct stream_target){.failure = streams_failure(handle)};
    }
    int16_t device = (int16_t)stream->context->device;
    bool is_capturing = false;
    CUresult failure = streams_is_capturing(handle, &is_capturing);
    return (struct stream_target){
        .stream = stream, .device = device, .is_capturing = is_capturing, .failure = failure};
}

CUresult streams_begin_capture_unlocking(struct stream *stream) {
    ASSERT_LOCKED();
    if (pager_begin_capture_unlocking(process.pager) != STATUS_OK) {
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    stream->captures++;
    profiler_begin_capture();
    if (stream->is_closed) {
        end_captures(stream);
    }
    return CUDA_SUCCESS;
}

void streams_end_capture(struct stream *stream, CUgraph graph) {
    ASSERT_LOCKED();
    if (stream->captures > 0) {
        stream->captures--;
        pager_end_capture(process.pager);
        replay_end_capture(graph, profiler_end_capture(), !pager_is_capturing(process.pager));
    }
}

struct stream *streams_close(CUstream handle) {
    ASSERT_LOCKED();
    struct stream *stream = known(handle);
    if (stream != NULL) {
        HASH_DEL(by_handle, stream);
        pager_close_stream(process.pager, stream->tracker);
        closed_count++;
        stream->is_closed = true;
        stream->users++;
    }
    return stream;
}

void streams_closed(struct stream *stream, bool is_destroyed) {
    ASSERT_LOCKED();
    if (is_destroyed) {
        end_captures(stream);
    } else if (stream->captures > 0 && known(stream->handle) == NULL) {
        HASH_ADD_PTR(by_handle, handle, stream);
        stream->is_closed = stream->hh.tbl == NULL;
        closed_count -= !stream->is_closed;
    }
    stream->users--;
    reap();
}

/* The driver may already have freed its state for the exiting thread, so this function makes no
 * driver call. */
void streams_close_own(void) {
    ASSERT_LOCKED();
    for (; thread.own_streams != NULL; thread.own_streams = thread.own_streams->next_own) {
        mark_closed(thread.own_streams);
    }
}

void streams_pause_context(const struct context *context) {
    ASSERT_LOCKED();
    for (struct stream *stream = all; stream != NULL; stream = stream->next) {
        if (stream->context == context) {
            stream->is_paused = true;
            pager_pause_stream(process.pager, stream->tracker);
        }
    }
}

/* Detaches a stream from its destroyed context. A per-thread default stream is still in its
 * thread's list, so that thread closes it later. */
static void forget(struct stream *stream) {
    if (!stream->is_closed && known(stream->handle) == stream) {
        HASH_DEL(by_handle, stream);
    }
    stream->context = NULL;
    end_captures(stream);
    if (stream->owner == NULL) {
        mark_closed(stream);
    }
}

void streams_resume_context(const struct context *context, bool has_ended) {
    ASSERT_LOCKED();
    for (struct stream *stream = all; stream != NULL; stream = stream->next) {
        if (stream->context != context) {
            continue;
        }
        /* A profiler's callback may have used a new stream from inside the driver's call, after the
         * other streams were paused. */
        if (!stream->is_paused) {
            pager_pause_stream(process.pager, stream->tracker);
        }
        stream->is_paused = false;
        pager_resume_stream(stream->tracker, has_ended);
        if (has_ended) {
            forget(stream);
        }
    }
    reap();
}
