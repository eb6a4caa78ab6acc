#include "work/stream.h"
#include "work/capture.h"

#include <pthread.h>

static CUstream streams, retired;
static _Thread_local CUstream per_thread_streams[2 * MAX_DEVICES];

CUstream stream_first(void) {
    return streams;
}

/* Moves destroyed, idle streams off the list of streams. Their structs are never freed, so that a
 * stale handle gets an error. To amortise the cost, a sweep runs only when the list has doubled. */
static void retire_finished(void) {
    static size_t until_sweep;
    if (until_sweep-- > 0) {
        return;
    }
    until_sweep = 0;
    for (CUstream *link = &streams; *link != NULL;) {
        CUstream stream = *link;
        if (stream->destroyed && !queue_is_busy(stream) && stream->capture == NULL) {
            *link = stream->next;
            stream->next = retired;
            retired = stream;
        } else {
            link = &stream->next;
            until_sweep++;
        }
    }
}

CUstream stream_create(CUcontext context, unsigned flags, int priority) {
    retire_finished();
    CUstream stream = sim_alloc(sizeof *stream);
    *stream = (struct CUstream_st){
        .next = streams, .context = context, .flags = flags, .priority = priority};
    streams = stream;
    return stream;
}

static void destroy(CUstream stream) {
    capture_abandon(stream);
    stream->destroyed = true;
}

void stream_destroy_all(CUcontext context) {
    for (CUstream stream = streams; stream != NULL; stream = stream->next) {
        if (stream->context == context) {
            destroy(stream);
        }
    }
}

static pthread_key_t thread_key;

static void destroy_own_streams(void *unused) {
    (void)unused;
    call_lock();
    for (size_t i = 0; i < COUNT(per_thread_streams); i++) {
        if (per_thread_streams[i] != NULL) {
            destroy(per_thread_streams[i]);
        }
    }
    call_unlock();
}

__attribute__((constructor)) static void make_thread_key(void) {
    pthread_key_create(&thread_key, destroy_own_streams);
}

static CUresult per_thread_stream(CUcontext context, CUstream *stream) {
    CUstream *vacant = NULL;
    for (size_t i = 0; i < COUNT(per_thread_streams); i++) {
        CUstream *slot = &per_thread_streams[i];
        if (*slot == NULL || (*slot)->destroyed) {
            vacant = slot;
        } else if ((*slot)->context == context) {
            *stream = *slot;
            return CUDA_SUCCESS;
        }
    }
    REQUIRE(vacant != NULL, CUDA_ERROR_OUT_OF_MEMORY);
    pthread_setspecific(thread_key, vacant);
    *stream = *vacant = stream_create(context, CU_STREAM_DEFAULT, 0);
    return CUDA_SUCCESS;
}

CUresult stream_resolve(CUstream handle, CUstream *stream) {
    if (handle == CU_STREAM_PER_THREAD || (handle == NULL && call_defaults_per_thread())) {
        return per_thread_stream(context_current(), stream);
    }
    *stream = handle == NULL || handle == CU_STREAM_LEGACY ? context_current()->legacy : handle;
    return (*stream)->destroyed ? CUDA_ERROR_INVALID_HANDLE : CUDA_SUCCESS;
}

void stream_join(CUstream later, CUstream earlier) {
    struct mark *mark = queue_mark(earlier);
    queue_follow(later, mark);
    mark_release(mark);
}

static void order_after(CUstream later, CUstream earlier, uint64_t *ordered_serial) {
    if (earlier->last_serial > *ordered_serial) {
        *ordered_serial = earlier->last_serial;
        stream_join(later, earlier);
    }
}

static bool is_blocking(CUstream stream) {
    return (stream->flags & CU_STREAM_NON_BLOCKING) == 0;
}

CUresult stream_order(CUstream stream) {
    CUstream legacy = stream->context->legacy;
    if (stream == legacy) {
        TRY(capture_check_legacy_use(stream->context, true));
        for (CUstream other = streams; other != NULL; other = other->next) {
            if (other->context == stream->context && other != legacy && is_blocking(other)) {
                order_after(legacy, other, &other->joined_serial);
            }
        }
    } else if (is_blocking(stream)) {
        order_after(stream, legacy, &stream->legacy_serial);
    }
    return CUDA_SUCCESS;
}

CUresult stream_submit(CUstream stream, struct op *op) {
    if (stream->capture != NULL) {
        return capture_add(stream, op);
    }
    CUresult result = stream_order(stream);
    if (result != CUDA_SUCCESS) {
        op_destroy(op);
        return result;
    }
    queue_append(stream, op);
    stream->last_serial = sim.serial;
    queue_throttle(stream);
    return CUDA_SUCCESS;
}

CUresult stream_synchronize(CUstream stream) {
    TRY(capture_check_stream_wait(stream));
    TRY(stream_order(stream));
    struct mark *mark = queue_mark(stream);
    queue_wait(stream, mark);
    mark_release(mark);
    return sim.fault;
}

CUresult cuStreamCreateWithPriority(CUstream *stream, unsigned flags, int priority) {
    SIM_ENTER(NEEDS_CONTEXT);
    REQUIRE(flags <= CU_STREAM_NON_BLOCKING, CUDA_ERROR_INVALID_VALUE);
    *stream = stream_create(context_current(), flags, priority);
    return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
    return cuStreamCreateWithPriority(stream, flags, 0);
}

/* Work that is already queued still runs. */
CUresult cuStreamDestroy_v2(CUstream stream) {
    SIM_ENTER(NEEDS_INIT);
    REQUIRE((uintptr_t)stream > (uintptr_t)CU_STREAM_PER_THREAD && !stream->destroyed,
            CUDA_ERROR_INVALID_HANDLE);
    destroy(stream);
    return CUDA_SUCCESS;
}

static CUresult synchronize(CUstream handle) {
    CUstream stream = NULL;
    TRY(stream_resolve(handle, &stream));
    return stream_synchronize(stream);
}

static CUresult query(CUstream handle) {
    CUstream stream = NULL;
    TRY(stream_resolve(handle, &stream));
    TRY(capture_check_stream_wait(stream));
    TRY(stream_order(stream));
    return queue_poll(stream, NULL) ? sim.fault : CUDA_ERROR_NOT_READY;
}

CUresult cuStreamQuery(CUstream stream) {
    SIM_ENTER(NEEDS_CONTEXT | ONLY_POLLS);
    return query(stream);
}

CUresult cuStreamQuery_ptsz(CUstream stream) {
    SIM_ENTER(NEEDS_CONTEXT | ONLY_POLLS | PER_THREAD_DEFAULT);
    return query(stream);
}

static CUresult describe(CUstream handle, CUcontext *context, unsigned *flags, int *priority) {
    CUstream stream = NULL;
    TRY(stream_resolve(handle, &stream));
    if (context != NULL) {
        *context = stream->context;
    }
    if (flags != NULL) {
        *flags = stream->flags;
    }
    if (priority != NULL) {
        *priority = stream->priority;
    }
    return CUDA_SUCCESS;
}

SIM_STREAM_CALL(cuStreamSynchronize, _ptsz, (CUstream stream), synchronize(stream))
SIM_STREAM_CALL(cuStreamGetCtx, _ptsz, (CUstream stream, CUcontext *context),
                describe(stream, context, NULL, NULL))
SIM_STREAM_CALL(cuStreamGetFlags, _ptsz, (CUstream stream, unsigned *flags),
                describe(stream, NULL, flags, NULL))
SIM_STREAM_CALL(cuStreamGetPriority, _ptsz, (CUstream stream, int *priority),
                describe(stream, NULL, NULL, priority))
