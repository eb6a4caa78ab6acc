/* The bracket around every call that submits work.
 *
 *     process_lock();
 *     submission_open_unlocking(&submission, stream);
 *     if (submission_announce(&submission, kind)) { add to thread.footprint }
 *     result = submission_start_unlocking(&submission);
 *     process_unlock();
 *     if (result == CUDA_SUCCESS) { result = the real call; submission_finish(&submission); }
 *
 * The lock must not be given up between the announcement and the start. */
#ifndef MEMSHIM_SHIM_CUDA_SUBMIT_SUBMISSION_H
#define MEMSHIM_SHIM_CUDA_SUBMIT_SUBMISSION_H

#include "shim/cuda/context/streams.h"
#include "shim/cuda/context/thread.h"

struct work_kind {
    const char *name;   /* for the report, if it is unbounded */
    const char *reason; /* why, if its code showed that; or NULL */
    uint32_t signature;
    bool bounded;
    bool is_kernel, is_graph, is_collective;
};

struct submission {
    struct launch launch;
    struct stream *stream; /* NULL unless memory is managed */
    const char *name;      /* the driver's, which lasts while the kernel can be launched */
    bool captured;         /* it goes into a graph, and does not run now */
    bool is_studied, asks_python, checks_report;
    struct blocker *blocker; /* if this is the first of its kind to keep moves from overlapping */
    CUresult failure;
};

/* A NULL stream means any stream of the current context. */
void submission_open_unlocking(struct submission *submission, CUstream stream);
/* Returns whether the footprint is wanted. */
bool submission_announce(struct submission *submission, struct work_kind kind);
CUresult submission_start_unlocking(struct submission *submission);

/* These take the lock themselves. */
void submission_finish(struct submission *submission);
/* Opens and starts work that may touch anything, or never end. */
CUresult submission_start_unbounded(struct submission *submission, CUstream stream,
                                    const char *name);

/* The signature of work that is known only by a name. */
uint32_t submission_signature(const char *name);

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
#define HOOK_BOTH_FORMS(symbol, suffix, parameters, body) \
    HOOK_ONE_FORM(symbol, false, parameters, body)        \
    HOOK_ONE_FORM(symbol##suffix, true, parameters, body)
#define HOOK_ONE_FORM(symbol, is_per_thread, parameters, body)         \
    CUresult symbol parameters {                                       \
        __attribute__((unused)) const bool per_thread = is_per_thread; \
        __typeof__(&(symbol)) real = REAL(symbol);                     \
        return body;                                                   \
    }

#endif
