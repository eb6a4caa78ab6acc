/* The streams that work is submitted to, each with its tracker. Every function needs the lock. */
#ifndef MEMSHIM_SHIM_CUDA_CONTEXT_STREAMS_H
#define MEMSHIM_SHIM_CUDA_CONTEXT_STREAMS_H

#include "shim/cuda/context/contexts.h"
#include "shim/process/hash.h"

struct stream {
    CUstream handle;         /* NULL for a context's `everything` */
    struct context *context; /* NULL once that is destroyed */
    const void *owner;       /* the thread of a per-thread stream */
    struct tracker *tracker;
    unsigned users;    /* calls that need the record to last while they give up the lock */
    unsigned captures; /* that began on it, and are counted as open */
    bool is_closed, is_paused;
    struct stream *next; /* among all */
    struct stream *next_own;
    UT_hash_handle hh;
};

static inline CUstream stream_or_default(CUstream handle, bool per_thread) {
    return handle != NULL ? handle : per_thread ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
}

/* A NULL handle means any stream of the current context, and not the default one. Returns NULL if
 * it is not valid, or on no memory. Otherwise the caller is a user until it lets go. */
struct stream *streams_take_unlocking(CUstream handle);
/* The stream that work is about to be submitted to. */
struct stream_target {
    struct stream *stream; /* taken; NULL if memory is not being managed, and on some failures */
    int device;
    bool is_capturing; /* The work goes into a graph, and does not run now. */
    CUresult failure;  /* Work that cannot be tracked must not be submitted. */
};

/* Like streams_take_unlocking, for a call that submits work. */
struct stream_target streams_take_target_unlocking(CUstream handle);
/* It accepts NULL. */
void streams_release(struct stream *stream);
/* What a call that needs the record, and got none, is to return. */
CUresult streams_failure(CUstream handle);
/* A stream for the shim's own copies and kernels. */
struct stream *streams_create(struct context *context);
/* `flags` are for the event, if it has to be made. */
bool streams_record(const struct stream *stream, CUevent *event, unsigned flags);

CUresult streams_is_capturing(CUstream handle, bool *is_capturing);
/* Rule 4. A capture also ends with the stream that it began on. `graph` is NULL if it failed. */
CUresult streams_begin_capture_unlocking(struct stream *stream);
void streams_end_capture(struct stream *stream, CUgraph graph);

/* Around the call that destroys it; the second only if the first returned a record. Work that is
 * queued on it stays tracked. */
struct stream *streams_close(CUstream handle);
void streams_closed(struct stream *stream, bool is_destroyed);
void streams_close_own(void);
/* Around a call that may destroy the context. */
void streams_pause_context(const struct context *context);
void streams_resume_context(const struct context *context, bool has_ended);

#endif
