/* The bracket around every call that submits work.
 *
 *     struct submission submission;
 *     if (submission_open(&submission, stream, kind)) { add to thread.footprint }
 *     result = submission_start(&submission);
 *     if (result == CUDA_SUCCESS) { result = the real call; submission_finish(&submission); }
 *
 * The lock is held from open to start. */
#ifndef MEMSHIM_SHIM_CUDA_SUBMISSION_H
#define MEMSHIM_SHIM_CUDA_SUBMISSION_H

#include "shim/cuda/streams.h"
#include "shim/cuda/thread.h"

struct work_kind {
    const char *name; /* for the report, if it is unbounded */
    uint32_t signature;
    bool bounded;
    bool is_kernel, is_graph;
};

struct submission {
    struct launch launch;        /* its tracker is NULL if the work is not tracked */
    const struct stream *stream; /* NULL unless memory is managed */
    bool captured;               /* it goes into a graph, and does not run now */
    bool is_studied, is_kernel, checks_report;
    CUresult failure;
};

/* The caller has taken the lock. A NULL stream means any stream of the current context.
 * Returns whether the footprint is wanted. */
bool submission_open(struct submission *submission, CUstream stream, struct work_kind kind);
CUresult submission_start(struct submission *submission);
void submission_finish(struct submission *submission);

/* Opens and starts work that may touch anything, or never end. Takes the lock itself. */
CUresult submission_start_unbounded(struct submission *submission, CUstream stream,
                                    const char *name);

#define SUBMIT_UNBOUNDED(stream, name, call)                                        \
    ({                                                                              \
        struct submission submission;                                               \
        CUresult submitted = submission_start_unbounded(&submission, stream, name); \
        if (submitted == CUDA_SUCCESS) {                                            \
            submitted = (call);                                                     \
            submission_finish(&submission);                                         \
        }                                                                           \
        submitted;                                                                  \
    })

/* Defines a hook and its twin whose null stream is the per-thread one. In `body`, `real` is the
 * driver's function and `per_thread` says which twin this is. */
#define HOOK_TWINS(symbol, suffix, parameters, body) \
    HOOK_TWIN(symbol, false, parameters, body)       \
    HOOK_TWIN(symbol##suffix, true, parameters, body)
#define HOOK_TWIN(symbol, is_per_thread, parameters, body)             \
    CUresult symbol parameters {                                       \
        __attribute__((unused)) const bool per_thread = is_per_thread; \
        __typeof__(&(symbol)) real = REAL(symbol);                     \
        return body;                                                   \
    }

#endif
