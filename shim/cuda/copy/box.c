#include "shim/cuda/copy/box.h"

#include <string.h>

struct transfer box_linear(CUmemorytype to_type, uint64_t to, CUmemorytype from_type, uint64_t from,
                           size_t size_bytes) {
    return (struct transfer){.box = {.srcMemoryType = from_type,
                                     .srcHost = (const void *)from,
                                     .srcDevice = from,
                                     .dstMemoryType = to_type,
                                     .dstHost = (void *)to,
                                     .dstDevice = to,
                                     .WidthInBytes = size_bytes,
                                     .Height = 1,
                                     .Depth = 1}};
}

struct transfer box_fill(CUdeviceptr to, size_t pitch_bytes, unsigned value, unsigned element_bytes,
                         size_t width, size_t height) {
    struct transfer transfer =
        box_linear(CU_MEMORYTYPE_DEVICE, to, CU_MEMORYTYPE_HOST, 0, width * element_bytes);
    transfer.box.dstPitch = pitch_bytes;
    transfer.box.Height = height;
    transfer.fill_bytes = element_bytes;
    transfer.fill_value = value;
    return transfer;
}

CUmemorytype box_type(const struct transfer *transfer, enum side side) {
    return side == SIDE_WRITTEN ? transfer->box.dstMemoryType : transfer->box.srcMemoryType;
}

static struct box_side side_of(const struct transfer *transfer, enum side side) {
    const CUDA_MEMCPY3D *box = &transfer->box;
    bool is_host = box_type(transfer, side) == CU_MEMORYTYPE_HOST;
    if (side == SIDE_WRITTEN) {
        return (struct box_side){(is_host ? (uint64_t)box->dstHost : box->dstDevice) +
                                     box->dstXInBytes +
                                     (box->dstZ * box->dstHeight + box->dstY) * box->dstPitch,
                                 box->dstPitch, box->dstPitch * box->dstHeight};
    }
    if (transfer->fill_bytes != 0) {
        return (struct box_side){0};
    }
    return (struct box_side){(is_host ? (uint64_t)box->srcHost : box->srcDevice) +
                                 box->srcXInBytes +
                                 (box->srcZ * box->srcHeight + box->srcY) * box->srcPitch,
                             box->srcPitch, box->srcPitch * box->srcHeight};
}

void box_extent(const struct transfer *transfer, enum side side, uint64_t *start, uint64_t *end) {
    const CUDA_MEMCPY3D *box = &transfer->box;
    struct box_side place = side_of(transfer, side);
    *start = *end = place.address;
    if (box_type(transfer, side) != CU_MEMORYTYPE_ARRAY && box_bytes(transfer) != 0 &&
        *start != 0) {
        *end += (box->Depth - 1) * place.slice_bytes + (box->Height - 1) * place.pitch_bytes +
                box->WidthInBytes;
    }
}

bool box_is_well_formed(const struct transfer *transfer) {
    const CUDA_MEMCPY3D *box = &transfer->box;
    for (enum side side = transfer->fill_bytes != 0; side < SIDES; side++) {
        struct box_side place = side_of(transfer, side);
        if (box_type(transfer, side) != CU_MEMORYTYPE_ARRAY &&
            (place.address == 0 ||
             (box->Height * box->Depth > 1 && place.pitch_bytes < box->WidthInBytes) ||
             (box->Depth > 1 && place.slice_bytes < place.pitch_bytes * box->Height) ||
             (place.address | place.pitch_bytes) % MAX(transfer->fill_bytes, 1) != 0)) {
            return false;
        }
    }
    return true;
}

void box_pack(struct transfer *transfer, enum side side, uint64_t address) {
    CUDA_MEMCPY3D *box = &transfer->box;
    transfer->contexts[side] = NULL;
    if (side == SIDE_WRITTEN) {
        box->dstMemoryType = CU_MEMORYTYPE_DEVICE;
        box->dstDevice = address;
        box->dstXInBytes = box->dstY = box->dstZ = 0;
        box->dstPitch = box->WidthInBytes;
        box->dstHeight = box->Height;
    } else {
        transfer->fill_bytes = 0;
        box->srcMemoryType = CU_MEMORYTYPE_DEVICE;
        box->srcDevice = address;
        box->srcXInBytes = box->srcY = box->srcZ = 0;
        box->srcPitch = box->WidthInBytes;
        box->srcHeight = box->Height;
    }
}

struct transfer box_cut(struct transfer *rest, uint64_t size_bytes) {
    struct transfer head = *rest;
    CUDA_MEMCPY3D *box = &rest->box;
    if (size_bytes >= box_bytes(rest)) {
        box->WidthInBytes = 0;
    } else if (box->Depth > 1) {
        head.box.Depth = MAX(size_bytes / (box->WidthInBytes * box->Height), 1);
        box->Depth -= head.box.Depth;
        box->srcZ += head.box.Depth;
        box->dstZ += head.box.Depth;
    } else if (box->Height > 1) {
        head.box.Height = MAX(size_bytes / box->WidthInBytes, 1);
        box->Height -= head.box.Height;
        box->srcY += head.box.Height;
        box->dstY += head.box.Height;
    } else {
        head.box.WidthInBytes = size_bytes;
        box->WidthInBytes -= size_bytes;
        box->srcXInBytes += size_bytes;
        box->dstXInBytes += size_bytes;
    }
    return head;
}

static CUresult submit_fill(const struct transfer *transfer, CUdeviceptr to, CUstream stream) {
    const CUDA_MEMCPY3D *box = &transfer->box;
    size_t width = box->WidthInBytes / transfer->fill_bytes;
    unsigned value = transfer->fill_value;
    switch (transfer->fill_bytes) {
    case 1:
        return box->Height == 1 ? REAL(cuMemsetD8Async)(to, (uint8_t)value, width, stream)
                                : REAL(cuMemsetD2D8Async)(to, box->dstPitch, (uint8_t)value, width,
                                                          box->Height, stream);
    case 2:
        return box->Height == 1 ? REAL(cuMemsetD16Async)(to, (uint16_t)value, width, stream)
                                : REAL(cuMemsetD2D16Async)(to, box->dstPitch, (uint16_t)value,
                                                           width, box->Height, stream);
    default:
        return box->Height == 1
                   ? REAL(cuMemsetD32Async)(to, value, width, stream)
                   : REAL(cuMemsetD2D32Async)(to, box->dstPitch, value, width, box->Height, stream);
    }
}

/* CUDA_MEMCPY3D_PEER has the layout of CUDA_MEMCPY3D, with the contexts in the reserved fields. */
static CUresult submit_peer_box(const struct transfer *transfer, CUstream stream) {
    CUDA_MEMCPY3D_PEER box;
    _Static_assert(sizeof box == sizeof transfer->box && offsetof(CUDA_MEMCPY3D_PEER, dstContext) ==
                                                             offsetof(CUDA_MEMCPY3D, reserved1),
                   "they have one layout");
    memcpy(&box, &transfer->box, sizeof box);
    box.srcContext = transfer->contexts[SIDE_READ];
    box.dstContext = transfer->contexts[SIDE_WRITTEN];
    return REAL(cuMemcpy3DPeerAsync)(&box, stream);
}

CUresult box_submit(const struct transfer *transfer, CUstream stream) {
    const CUDA_MEMCPY3D *box = &transfer->box;
    const CUcontext *contexts = transfer->contexts;
    uint64_t to = side_of(transfer, SIDE_WRITTEN).address;
    uint64_t from = side_of(transfer, SIDE_READ).address;
    if (transfer->fill_bytes != 0) {
        return submit_fill(transfer, to, stream);
    }
    if (box->Height * box->Depth != 1 || box->dstMemoryType == CU_MEMORYTYPE_ARRAY ||
        box->srcMemoryType == CU_MEMORYTYPE_ARRAY) {
        return contexts[SIDE_READ] != NULL ? submit_peer_box(transfer, stream)
                                           : REAL(cuMemcpy3DAsync_v2)(box, stream);
    }
    if (box->srcMemoryType == CU_MEMORYTYPE_HOST) {
        return box->dstMemoryType == CU_MEMORYTYPE_HOST
                   ? REAL(cuMemcpyAsync)(to, from, box->WidthInBytes, stream)
                   : REAL(cuMemcpyHtoDAsync_v2)(to, (const void *)from, box->WidthInBytes, stream);
    }
    if (box->dstMemoryType == CU_MEMORYTYPE_HOST) {
        return REAL(cuMemcpyDtoHAsync_v2)((void *)to, from, box->WidthInBytes, stream);
    }
    return contexts[SIDE_READ] != NULL
               ? REAL(cuMemcpyPeerAsync)(to, contexts[SIDE_WRITTEN], from, contexts[SIDE_READ],
                                         box->WidthInBytes, stream)
               : REAL(cuMemcpyDtoDAsync_v2)(to, from, box->WidthInBytes, stream);
}

struct kernel_copy box_for_kernel(const struct transfer *transfer) {
    uint32_t repeat = transfer->fill_bytes == 1   ? 0x01010101
                      : transfer->fill_bytes == 2 ? 0x00010001
                                                  : 1;
    return (struct kernel_copy){side_of(transfer, SIDE_WRITTEN),
                                side_of(transfer, SIDE_READ),
                                transfer->box.WidthInBytes,
                                transfer->box.Height,
                                transfer->box.Depth,
                                transfer->fill_value * repeat};
}
