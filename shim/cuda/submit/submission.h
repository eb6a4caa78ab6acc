/* Every hook that submits GPU work calls this module before and after the driver's function. The
 * module reports the work to the pager and the profiler. It also keeps the pages that the work may
 * touch from moving (safety rule 2, docs/architecture.md). A hook fills in one `struct work`, and
 * passes it in one call:
 *
 *     process_lock();
 *     struct work work = {.target = streams_take_target_unlocking(stream), ...};
 *     result = submission_start_unlocking(&submission, &work);
 *     process_unlock();
 *     if (result == CUDA_SUCCESS) { result = the real call; submission_finish(&submission); }
 *
 * Work is "bounded" if all the memory that it can touch is known, and its "footprint" lists that
 * memory (core/footprint.h). Unbounded work may touch any page. */
#ifndef MEMSHIM_SHIM_CUDA_SUBMIT_SUBMISSION_H
#define MEMSHIM_SHIM_CUDA_SUBMIT_SUBMISSION_H

#include "shim/cuda/context/streams.h"
#include "shim/cuda/context/thread.h"

/* One launch, copy or memset, as its hook describes it. */
struct work {
    struct stream_target target; /* The submission releases the stream's record. */
    /* The name of the kernel or the call, for the report and for warnings. It is NULL for a bounded
     * copy or memset, and unbounded work must have one. */
    const char *name;
    const char *reason; /* why the work is unbounded, if that is known; or NULL */
    uint32_t signature; /* equal for work of the same kind, so that steps can be found */
    bool bounded;
    bool is_kernel, is_collective;
    bool prolongs_grace; /* See `struct launch`. */
    CUgraphExec graph;   /* for a graph launch; otherwise NULL */
    /* Adds the memory that the work may touch to the footprint. It may be NULL for unbounded work.
     * Reading a kernel's parameters takes time, so this function is called only if the pager is
     * under pressure (core/pager/pager.h), the work is being captured, or the profiler is studying
     * it. It is called before the lock is first given up, so `source` may point to records that
     * last only while the lock is held. */
    void (*add_footprint)(const struct work *work, struct footprint *footprint);
    const void *source; /* the data that add_footprint reads */
};

/* The state that is carried from submission_start_unlocking to submission_finish. */
struct submission {
    struct launch launch;
    struct stream *stream; /* the target's, which the finish releases */
    bool is_begun;         /* The pager has begun the launch, so the finish must end it. */
    /* Tasks that submission_finish does without the lock: asking Python about the program's models
     * and optimizers, and refreshing the report if it is stale. */
    bool asks_python, checks_report;
    /* If this is the first unbounded work of its name to run while the pager is under pressure, the
     * new record for that name (shim/profiler/blockers.h). Otherwise NULL. */
    struct blocker *blocker;
};

/* Fetches the pages that the work uses, unless the pager leaves them on the host, and waits until
 * no page that the work may touch is moving. For captured work, it only records the ranges that the
 * work uses (shim/cuda/context/replay.h). The caller must hold the lock. On failure, the caller
 * must neither submit the work nor call submission_finish. */
CUresult submission_start_unlocking(struct submission *submission, const struct work *work);

/* Ends a submission that started successfully, whether or not the driver accepted the work. This
 * function takes the lock itself. */
void submission_finish(struct submission *submission);
/* Starts the submission of work that may touch any page, and may never end. A NULL stream means any
 * stream of the current context. This function takes the lock itself, and fails as
 * submission_start_unlocking does. */
CUresult submission_start_unbounded(struct submission *submission, CUstream stream,
                                    const char *name);

/* Returns the signature of work that is known only by its name. */
uint32_t submission_signature(const char *name);

/* Evaluates `call`, a driver call that submits unbounded work, inside a submission. The value is
 * the call's result, or the error that kept the call from being made. */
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

/* Defines the two forms of a hook: `symbol`, for which a NULL stream is the legacy stream, and
 * `symbol##suffix`, for which a NULL stream is the per-thread default stream. In `body`, `real` is
 * the driver's function and `per_thread` says which form this is. */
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
