/* Validates, runs and times copies and memsets. Every form of either is expressed as a "transfer"
 * of `depth` slices, each of `height` rows of `width_bytes`. copy.c and graph_nodes.c create
 * transfers. Where CUDA does not guarantee that a transfer works on host frames, simgpu refuses it,
 * so that a pager cannot come to rely on it. */
#ifndef SIMGPU_TRANSFER_H
#define SIMGPU_TRANSFER_H

#include "work/queue.h"

/* The source or the destination of a transfer. */
struct side {
    CUmemorytype type; /* host, device or unified; 0 for a memset's source */
    uint64_t address;
    uint64_t pitch_bytes; /* from one row to the next */
    uint64_t slice_bytes; /* from one slice to the next */
    CUcontext context;    /* NULL except in cuMemcpyPeer and its variants */
};

struct transfer {
    struct side to, from;
    uint64_t width_bytes, height, depth;
    uint32_t pattern; /* a memset's value, repeated to fill 32 bits */
};

struct transfer transfer_from_3d(const CUDA_MEMCPY3D *copy);
/* Returns the transfer for a memset. `width` is in elements. A misaligned memset gets the address
 * 0, so that it is refused later. */
struct transfer transfer_fill(CUdeviceptr to, size_t pitch_bytes, uint32_t value,
                              size_t element_bytes, size_t width, size_t height);
/* Validates the transfer and creates its op, for a graph node. */
CUresult transfer_create_op(struct op **created, struct transfer transfer);
/* Validates the transfer, submits it to the stream, and blocks the host where CUDA would.
 * `synchronous` is true for the entry points without Async in their names. */
CUresult transfer_submit(struct transfer transfer, CUstream handle, bool synchronous);
/* Returns whether the op would block the host in a graph launch. That is so for a copy whose two
 * sides are both in host memory now, if at least one side is a host frame. */
bool transfer_blocks_replay(const struct op *op);

#endif
