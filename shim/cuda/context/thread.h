/* The shim's thread-local state for each of the program's threads. The hooks use it to carry facts
 * from one call to the thread's next call, and from an outer call, such as a cuBLAS function, to
 * the driver calls made inside it. "Work" is a launch, a copy or a memset. */
#ifndef MEMSHIM_SHIM_CUDA_CONTEXT_THREAD_H
#define MEMSHIM_SHIM_CUDA_CONTEXT_THREAD_H

#include "core/pager/pager.h"

struct stream;
struct library_call;

struct thread {
    /* The pager's record; NULL before registration, or if memory ran out. */
    struct thread_state *state;
    /* The number of tracked submissions (shim/cuda/submit/submission.h) in progress on this thread.
     * Captured work is not counted. While the number is not 0, a call that arrives comes from
     * inside the driver, as from a profiler's callback. */
    unsigned submissions;
    /* How many submissions the thread has started, including those that were captured or failed. */
    uint64_t work_count;
    /* The pager was under pressure (core/pager/pager.h) at the thread's latest submission, which
     * usually means that the job does not fit. Captured work clears this flag.
     * imports_expect_library sets it regardless of pressure, to make the thread check for the new
     * library. */
    bool is_under_pressure;
    /* The memory that the work being submitted may touch. The storage is reused for each
     * submission. */
    struct footprint footprint;
    /* The thread's per-thread default streams, one for each context. */
    struct stream *own_streams;
    const struct library_call *call; /* the enclosing cuBLAS or cuDNN call, or NULL */
    /* Which loaded version of the library the call goes to (shim/frameworks/calls/libraries.h). */
    unsigned scope;
    /* The scope that a wrapper has chosen for the hook that the wrapper is about to call, or 0. */
    unsigned given_scope;
};

/* memshim is preloaded, so it can use initial-exec, the fast model of thread-local storage. */
extern _Thread_local struct thread thread __attribute__((tls_model("initial-exec")));

/* Registers the thread with the pager, and arranges for the thread's state to be freed when the
 * thread exits. Nothing is freed for a thread that never registered. The caller must hold the
 * lock. */
void thread_register(void);

/* Returns the pager's record of this thread, and registers the thread on first use. Returns NULL if
 * registration fails. The caller must hold the lock. */
static inline struct thread_state *thread_state(void) {
    if (thread.state == NULL) {
        thread_register();
    }
    return thread.state;
}

#endif
