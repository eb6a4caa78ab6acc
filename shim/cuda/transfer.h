/* Copies and memsets, all described as a CUDA_MEMCPY3D.
 *
 * Nobody has shown that the driver can take one transfer across device and host pages, or infer
 * a direction for a host page. So those are cut up and given explicit directions. In a capture
 * the cuts fall on every page boundary, since pages will have moved by the replay. */
#ifndef MEMSHIM_SHIM_CUDA_TRANSFER_H
#define MEMSHIM_SHIM_CUDA_TRANSFER_H

#include "shim/cuda/submission.h"

struct transfer {
    CUDA_MEMCPY3D box;
    unsigned fill_bytes; /* a memset's element size; 0 for a copy */
    unsigned fill_value;
};

/* One call by the program: usually of one transfer, but of many in a batch. */
struct transfer_call {
    struct transfer (*get)(const void *source, size_t index);
    const void *source;
    size_t count;
    CUstream stream;
    bool synchronous;
    /* Set by transfer_start: */
    struct submission submission;
    bool in_pieces;
};

struct transfer transfer_linear(CUmemorytype to_type, uint64_t to, CUmemorytype from_type,
                                uint64_t from, size_t size_bytes);
struct transfer transfer_fill(CUdeviceptr to, size_t pitch_bytes, unsigned value,
                              unsigned element_bytes, size_t width, size_t height);
/* The `get` of a call whose source is one struct transfer. */
struct transfer transfer_itself(const void *source, size_t index);

/* From the first byte that the transfer writes, or reads, to past the last. Empty for an array. */
void transfer_extent(const struct transfer *transfer, bool written, uint64_t *start, uint64_t *end);

CUresult transfer_start(struct transfer_call *call);
CUresult transfer_submit_pieces(struct transfer_call *call);

/* Runs `original`, the program's own call, unless it has to go in pieces. */
#define TRANSFER(original, ...)                                                   \
    ({                                                                            \
        struct transfer_call call = {__VA_ARGS__};                                \
        CUresult result = transfer_start(&call);                                  \
        if (result == CUDA_SUCCESS) {                                             \
            result = call.in_pieces ? transfer_submit_pieces(&call) : (original); \
            submission_finish(&call.submission);                                  \
        }                                                                         \
        result;                                                                   \
    })

#endif
