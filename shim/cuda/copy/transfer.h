/* The bracket around the program's copies and memsets. */
#ifndef MEMSHIM_SHIM_CUDA_COPY_TRANSFER_H
#define MEMSHIM_SHIM_CUDA_COPY_TRANSFER_H

#include "shim/cuda/copy/staged_copy.h"
#include "shim/cuda/submit/submission.h"

/* One call by the program: usually of one transfer, but of many in a batch. */
struct transfer_call {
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

/* The `get` of a call whose source is one struct transfer. */
struct transfer transfer_itself(const void *source, size_t index);

CUresult transfer_start(struct transfer_call *call);
CUresult transfer_submit_staged(const struct transfer_call *call);

/* Runs `original`, the program's own call, unless it has to take a detour. */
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
