/* memshim's record of each stream that work is submitted to. A record holds the stream's tracker,
 * with which the pager follows how much of the stream's work is done (core/pager/sync/timeline.h).
 * Every function needs the lock.
 *
 * A record is created when its stream is first used. A caller "takes" a record, which keeps the
 * record alive while the lock is given up, and then releases it. A record is "closed" when its
 * stream is destroyed, and is freed once it has no users and the stream's work is done. */
#ifndef MEMSHIM_SHIM_CUDA_CONTEXT_STREAMS_H
#define MEMSHIM_SHIM_CUDA_CONTEXT_STREAMS_H

#include "shim/cuda/context/contexts.h"
#include "shim/process/hash.h"

struct stream {
    CUstream handle;         /* NULL for a context's `everything` pseudo-stream */
    struct context *context; /* NULL once the context is destroyed */
    const void *owner;       /* the thread of a per-thread default stream; otherwise NULL */
    struct tracker *tracker;
    unsigned users;    /* how many callers have taken the record and not yet released it */
    unsigned captures; /* how many open captures began on this stream */
    /* A stream is paused while a driver call that may destroy its context is in progress. */
    bool is_closed, is_paused;
    struct stream *next; /* in the list of all records */
    /* The next in the owner's list of per-thread default streams. */
    struct stream *next_own;
    UT_hash_handle hh;
};

/* Replaces a NULL handle with the explicit handle of the default stream that it stands for. */
static inline CUstream stream_or_default(CUstream handle, bool per_thread) {
    return handle != NULL ? handle : per_thread ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
}

/* Takes the stream's record, and creates the record on first use. A NULL handle means "any stream
 * of the current context", not the default stream. Returns NULL if the handle is not valid or
 * memory ran out. Otherwise the caller must call streams_release. */
struct stream *streams_take_unlocking(CUstream handle);
/* The stream that work is about to be submitted to. */
struct stream_target {
    /* The record, which has been taken. NULL if memory is not being managed or
     * streams_take_unlocking gave no record, and `device` is then 0. With no record and no
     * `failure`, the work is submitted untracked. */
    struct stream *stream;
    int16_t device;    /* narrow, so that the whole struct is returned in two registers */
    bool is_capturing; /* The work goes into a graph, and does not run now. */
    /* If this is an error, the work cannot be tracked and must not be submitted. */
    CUresult failure;
};

/* Like streams_take_unlocking, for a call that submits work. */
struct stream_target streams_take_target_unlocking(CUstream handle);
/* Releases a record that has been taken. `stream` may be NULL. */
void streams_release(struct stream *stream);
/* Returns the error for a hook to return when streams_take_unlocking gave it no record, or
 * CUDA_SUCCESS if the hook can safely go on without a record. */
CUresult streams_failure(CUstream handle);
/* Creates a high-priority, non-blocking stream for memshim's own copies and kernels. Returns NULL
 * on failure. */
struct stream *streams_create(struct context *context);
/* Records `*event` after the stream's work. If `*event` is NULL, the event is first created with
 * `flags`. Returns false on failure, and while the stream is paused or the event could invalidate a
 * capture. */
bool streams_record(const struct stream *stream, CUevent *event, unsigned flags);

/* Sets `*is_capturing`. The driver is asked only if some capture is open. */
CUresult streams_is_capturing(CUstream handle, bool *is_capturing);
/* These two functions count the open captures, since no page may move while one is open (safety
 * rule 4, docs/architecture.md). A capture also ends when the stream that it began on is destroyed.
 * `graph` is NULL if the capture failed. */
CUresult streams_begin_capture_unlocking(struct stream *stream);
void streams_end_capture(struct stream *stream, CUgraph graph);

/* Call streams_close before the driver's cuStreamDestroy. If it returns a record, call
 * streams_closed afterwards, with whether the driver's call succeeded. Work that is still queued on
 * the stream stays tracked. */
struct stream *streams_close(CUstream handle);
void streams_closed(struct stream *stream, bool is_destroyed);
/* Closes the per-thread default streams of the calling thread, which is exiting. */
void streams_close_own(void);
/* Call these two functions before and after a driver call that may destroy the context. No event is
 * recorded on the context's streams in between. `has_ended` says whether the context was
 * destroyed. */
void streams_pause_context(const struct context *context);
void streams_resume_context(const struct context *context, bool has_ended);

#endif
