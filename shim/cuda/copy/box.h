/* One copy or memset, described as a CUDA_MEMCPY3D, and the driver's call for it. */
#ifndef MEMSHIM_SHIM_CUDA_COPY_BOX_H
#define MEMSHIM_SHIM_CUDA_COPY_BOX_H

#include "shim/cuda/kernels/copy_kernel.h"

enum side { SIDE_READ, SIDE_WRITTEN, SIDES };

struct transfer {
    CUDA_MEMCPY3D box;
    CUcontext contexts[SIDES]; /* in a Peer copy */
    unsigned fill_bytes;       /* a memset's element size; 0 for a copy */
    unsigned fill_value;
    bool reads_now; /* its source may change as soon as the call returns */
};

struct transfer box_linear(CUmemorytype to_type, uint64_t to, CUmemorytype from_type, uint64_t from,
                           size_t size_bytes);
struct transfer box_fill(CUdeviceptr to, size_t pitch_bytes, unsigned value, unsigned element_bytes,
                         size_t width, size_t height);

CUmemorytype box_type(const struct transfer *transfer, enum side side);
/* From the side's first byte to past its last. Empty for an array, and for a memset's source. */
void box_extent(const struct transfer *transfer, enum side side, uint64_t *start, uint64_t *end);
/* False if the driver would refuse its pitches or its alignment. */
bool box_is_well_formed(const struct transfer *transfer);
/* Puts the side at the address, with its rows and slices packed. */
void box_pack(struct transfer *transfer, enum side side, uint64_t address);

/* Moves whole slices, or else rows, or else bytes, from `rest` to what it returns: as many as make
 * `size_bytes` without their gaps, and at least one. `rest` may be left with no width. */
struct transfer box_cut(struct transfer *rest, uint64_t size_bytes);

static inline uint64_t box_bytes(const struct transfer *transfer) {
    return transfer->box.WidthInBytes * transfer->box.Height * transfer->box.Depth;
}

/* By the driver's asynchronous call. No side's type may be unified. */
CUresult box_submit(const struct transfer *transfer, CUstream stream);
struct kernel_copy box_for_kernel(const struct transfer *transfer);

#endif
