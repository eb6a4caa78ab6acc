/* The code that runs around each of the program's copies and memsets. The hooks use it through the
 * TRANSFER macro. It checks that each side in memshim's pages lies within its allocation, submits
 * the call as bounded work (submission.h), and decides whether the driver can run the call
 * unchanged or a staged copy is needed (staged_copy.h). Call every function without the lock. */
#ifndef MEMSHIM_SHIM_CUDA_COPY_TRANSFER_H
#define MEMSHIM_SHIM_CUDA_COPY_TRANSFER_H

#include "shim/cuda/copy/staged_copy.h"
#include "shim/cuda/submit/submission.h"

/* One call by the program. It usually has one transfer, but a batch call has many. */
struct transfer_call {
    /* Returns the transfer at `index`, which is below `count`, from the call's arguments in
     * `source`. */
    struct transfer (*get)(const void *source, size_t index);
    const void *source;
    size_t count;
    CUstream stream;
    bool synchronous;
    /* Set by transfer_start: */
    struct submission submission;
    struct route route;
    bool is_staged;
};

/* The `get` function for a call whose `source` points to a `struct transfer`. */
struct transfer transfer_itself(const void *source, size_t index);

/* Starts the submission, and sets `is_staged`. Returns CUDA_ERROR_INVALID_VALUE if a transfer is
 * out of bounds, or else the result of submission_start_unlocking. On success the caller must
 * submit the work and then call submission_finish. */
CUresult transfer_start(struct transfer_call *call);
/* Submits each of the call's transfers as a staged copy, and stops at the first error. */
CUresult transfer_submit_staged(const struct transfer_call *call);

/* Evaluates `original`, the program's own call, or submits a staged copy in its place if one is
 * needed. The other arguments initialise the `struct transfer_call`. The value is the result to
 * return to the program. */
#define TRANSFER(original, ...)                                                   \
    ({                                                                            \
        struct transfer_call call = {__VA_ARGS__};                                \
        CUresult result = transfer_start(&call);                                  \
        if (result == CUDA_SUCCESS) {                                             \
            result = call.is_staged ? transfer_submit_staged(&call) : (original); \
            submission_finish(&call.submission);                                  \
        }                                                                         \
        result;                                                                   \
    })

#endif
