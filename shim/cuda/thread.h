/* What the shim keeps for each of the program's threads. */
#ifndef MEMSHIM_SHIM_CUDA_THREAD_H
#define MEMSHIM_SHIM_CUDA_THREAD_H

#include "core/pager/launch.h"

struct stream;
struct gemm_call;

struct thread {
    struct thread_state *state; /* NULL if there was no memory for it */
    struct worker worker;       /* its id is 0 until it is first asked for */
    bool is_main, is_starting;
    unsigned submissions; /* under way, so that a call made now comes from a profiler's callback */
    struct footprint footprint;
    struct stream *own_streams;   /* its per-thread streams, one a context */
    const struct gemm_call *gemm; /* the cuBLAS call that it is inside, or NULL */
};

/* The library is preloaded, so it can have the cheap kind of thread-local storage. */
extern _Thread_local struct thread thread __attribute__((tls_model("initial-exec")));

void thread_enrol(void);
void thread_identify(void);

/* These need the lock. */
static inline struct worker *thread_worker(void) {
    if (thread.worker.id == 0) {
        thread_identify();
    }
    return &thread.worker;
}

static inline struct thread_state *thread_state(void) {
    if (thread.state == NULL) {
        thread_enrol();
    }
    return thread.state;
}

#endif
