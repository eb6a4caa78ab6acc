/* What the shim keeps for each of the program's threads. */
#ifndef MEMSHIM_SHIM_CUDA_CONTEXT_THREAD_H
#define MEMSHIM_SHIM_CUDA_CONTEXT_THREAD_H

#include "core/pager/pager.h"

struct stream;
struct library_call;

struct thread {
    struct thread_state *state; /* NULL if there was no memory for it */
    unsigned submissions; /* under way, so that a call made now comes from a profiler's callback */
    uint64_t work_count;  /* of the launches, copies and memsets that it has announced */
    bool is_under_pressure; /* as of its latest work */
    struct footprint footprint;
    struct stream *own_streams;      /* its per-thread streams, one a context */
    const struct library_call *call; /* the cuBLAS or cuDNN call that it is inside, or NULL */
    unsigned scope;       /* which version of that library the call goes to; see libraries.h */
    unsigned given_scope; /* set by a wrapper for the hook that it is about to call, or else 0 */
};

/* The library is preloaded, so it can have the cheap kind of thread-local storage. */
extern _Thread_local struct thread thread __attribute__((tls_model("initial-exec")));

/* These need the lock. Whatever is kept for a thread is let go at its end only if it has enrolled.
 */
void thread_register(void);

static inline struct thread_state *thread_state(void) {
    if (thread.state == NULL) {
        thread_register();
    }
    return thread.state;
}

#endif
