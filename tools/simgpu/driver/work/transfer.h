/* Copies and memsets in one general form: `depth` slices of `height` rows. */
#ifndef SIMGPU_TRANSFER_H
#define SIMGPU_TRANSFER_H

#include "work/queue.h"

struct side {
    CUmemorytype type; /* host, device or unified; none for a memset's source */
    uint64_t address;
    uint64_t pitch_bytes;
    uint64_t slice_bytes;
    CUcontext context; /* in the Peer copies alone */
};

struct transfer {
    struct side to, from;
    uint64_t width_bytes, height, depth;
    uint32_t pattern;
};

struct transfer transfer_from_3d(const CUDA_MEMCPY3D *copy);
/* A misaligned memset gets no address, and so is refused. */
struct transfer transfer_fill(CUdeviceptr to, size_t pitch_bytes, uint32_t value,
                              size_t element_bytes, size_t width, size_t height);
CUresult transfer_create_op(struct op **created, struct transfer transfer);
CUresult transfer_submit(struct transfer transfer, CUstream handle, bool synchronous);
/* Whether the op is a copy that, as its pages lie now, is from host to host with a host frame. */
bool transfer_blocks_replay(const struct op *op);

#endif
