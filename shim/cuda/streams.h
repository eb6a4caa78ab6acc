/* The streams that work is submitted to, each with its tracker. Every function needs the lock. */
#ifndef MEMSHIM_SHIM_CUDA_STREAMS_H
#define MEMSHIM_SHIM_CUDA_STREAMS_H

#include "shim/cuda/devices.h"

#define HASH_NONFATAL_OOM 1
/* Most keys are handles, which one multiplication spreads well enough. */
#define HASH_FUNCTION(key, length, hash)                                           \
    do {                                                                           \
        uint64_t hashed_word = 0;                                                  \
        if ((length) == sizeof hashed_word) {                                      \
            memcpy(&hashed_word, key, sizeof hashed_word);                         \
            (hash) = (unsigned)(hashed_word * UINT64_C(0x9e3779b97f4a7c15) >> 40); \
        } else {                                                                   \
            HASH_FNV(key, length, hash);                                           \
        }                                                                          \
    } while (0)
#include <uthash.h>

struct stream {
    CUstream handle;         /* NULL for a context's `everything` */
    struct context *context; /* NULL once that is destroyed */
    const void *owner;       /* the thread of a per-thread stream */
    bool closed;
    uint64_t closed_seq;
    struct stream *next; /* among all */
    struct stream *next_own;
    UT_hash_handle hh;
    struct tracker tracker;
};

static inline CUstream stream_or_default(CUstream handle, bool per_thread) {
    return handle != NULL ? handle : per_thread ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
}

/* The handle is never NULL: see stream_or_default. Returns NULL if it is not valid, or on no
 * memory. */
struct stream *streams_find(CUstream handle);
struct stream *streams_everything(struct context *context);
/* A stream for the shim's own copies. */
struct stream *streams_create(struct context *context);

bool streams_is_capturing(CUstream handle);
/* `flags` are for the event, if it has to be made. */
bool streams_record(const struct stream *stream, CUevent *event, unsigned flags);

/* The program is about to destroy it. Work that is queued on it stays tracked. */
void streams_close(CUstream handle);
void streams_close_own(void);
/* The context is idle and about to be destroyed. */
void streams_forget_context(const struct context *context);

#endif
