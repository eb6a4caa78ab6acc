/* Every call that submits GPU work is bracketed by this module, which tells the pager and the
 * profiler of the work, and keeps the pages that the work may touch from moving (rule 2). A hook
 * fills in one `struct work`, and hands it over in one call:
 *
 *     process_lock();
 *     struct work work = {.target = streams_take_target_unlocking(stream), ...};
 *     result = submission_start_unlocking(&submission, &work);
 *     process_unlock();
 *     if (result == CUDA_SUCCESS) { result = the real call; submission_finish(&submission); }
 */
#ifndef MEMSHIM_SHIM_CUDA_SUBMIT_SUBMISSION_H
#define MEMSHIM_SHIM_CUDA_SUBMIT_SUBMISSION_H

#include "shim/cuda/context/streams.h"
#include "shim/cuda/context/thread.h"

/* One launch, copy or memset, as its hook describes it. */
struct work {
    struct stream_target target; /* The submission releases the stream's record. */
    const char *name;            /* for the report, if the work is unbounded; NULL for a copy */
    const char *reason;          /* why the work is unbounded, if that is known; or NULL */
    uint32_t signature;          /* equal for work of the same kind, so that steps can be found */
    bool bounded;
    bool is_kernel, is_collective;
    bool prolongs_grace; /* See `struct launch`. */
    CUgraphExec graph;   /* for a graph launch; otherwise NULL */
    /* Adds the memory that the work may touch to the footprint. It may be NULL for unbounded work.
     * Reading a kernel's parameters takes time, so this function is called only if the job does not
     * fit, the work is being captured, or the profiler is studying it. It is called before the lock
     * is first given up, so `source` may point to records that last only while the lock is held. */
    void (*add_footprint)(const struct work *work, struct footprint *footprint);
    const void *source; /* for add_footprint */
};

/* What is kept from the start of a submission to its finish. */
struct submission {
    struct launch launch;
    struct stream_target target;
    bool asks_python, checks_report; /* jobs for the finish, which are done without the lock */
    struct blocker *blocker; /* if this is the first of its kind to keep moves from overlapping */
};

/* Fetches what the work uses, and waits for the moves of what it may touch. On failure the work
 * must not be submitted, and the submission has no finish. */
CUresult submission_start_unlocking(struct submission *submission, const struct work *work);

/* These take the lock themselves. */
void submission_finish(struct submission *submission);
/* Starts work that may touch anything, or never end. A NULL stream means any stream of the current
 * context. */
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
