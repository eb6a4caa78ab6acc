/* One representation for all of the driver's many copy and memset calls. Each is described as a
 * "box": a CUDA_MEMCPY3D, which has a width in bytes, a height in rows and a depth in slices. A
 * linear copy is a box of one row. The hooks build transfers with this module, and staged_copy.c
 * splits and submits them. No function here needs the lock. */
#ifndef MEMSHIM_SHIM_CUDA_COPY_BOX_H
#define MEMSHIM_SHIM_CUDA_COPY_BOX_H

#include "shim/cuda/kernels/copy_kernel.h"

/* The source and the destination of a transfer. */
enum side { SIDE_READ, SIDE_WRITTEN, SIDES };

/* One copy or memset. */
struct transfer {
    CUDA_MEMCPY3D box;
    CUcontext contexts[SIDES]; /* each side's context in a Peer copy; otherwise NULL */
    unsigned fill_bytes;       /* a memset's element size; 0 for a copy */
    unsigned fill_value;
    /* The source must be read during the call, because the program may change it as soon as the
     * call returns (CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL). */
    bool reads_now;
};

/* Describes a copy of contiguous bytes. */
struct transfer box_linear(CUmemorytype to_type, uint64_t to, CUmemorytype from_type, uint64_t from,
                           size_t size_bytes);
/* Describes a memset of `height` rows, each of `width` elements. */
struct transfer box_fill(CUdeviceptr to, size_t pitch_bytes, unsigned value, unsigned element_bytes,
                         size_t width, size_t height);

CUmemorytype box_type(const struct transfer *transfer, enum side side);
/* Sets the address range from the side's first byte to just past its last, including the gaps
 * between rows. The range is empty for a CUDA array, and for a memset's source. */
void box_extent(const struct transfer *transfer, enum side side, uint64_t *start, uint64_t *end);
/* Returns false if the driver would reject the transfer's pitches, its alignment or a null
 * address. */
bool box_is_well_formed(const struct transfer *transfer);
/* Replaces one side with device memory at `address`, with no gaps between rows or slices. Replacing
 * the source of a memset turns the memset into a copy. */
void box_pack(struct transfer *transfer, enum side side, uint64_t address);

/* Cuts the first part off `rest`, and returns that part. The part is whole slices if `rest` has
 * several, or else whole rows if it has several, or else bytes. It has as many as fit in
 * `size_bytes`, not counting gaps, and at least one. If all of `rest` fits, the width of `rest`
 * becomes 0. */
struct transfer box_cut(struct transfer *rest, uint64_t size_bytes);

/* Returns the number of bytes that are copied or set, not counting gaps. */
static inline uint64_t box_bytes(const struct transfer *transfer) {
    return transfer->box.WidthInBytes * transfer->box.Height * transfer->box.Depth;
}

/* Submits the transfer with the matching asynchronous driver call. Neither side's type may be
 * CU_MEMORYTYPE_UNIFIED. */
CUresult box_submit(const struct transfer *transfer, CUstream stream);
/* Converts the transfer to the arguments of the copy kernel. */
struct kernel_copy box_for_kernel(const struct transfer *transfer);

#endif
