/* The copy and memset entry points. Each converts its arguments to a struct transfer and submits
 * that (see work/transfer.h). */
#include "work/transfer.h"

#define ON_HOST(address) ((struct side){CU_MEMORYTYPE_HOST, (uint64_t)(address), 0, 0, NULL})
#define ON_DEVICE(address) ((struct side){CU_MEMORYTYPE_DEVICE, address, 0, 0, NULL})
#define ANYWHERE(address) ((struct side){CU_MEMORYTYPE_UNIFIED, address, 0, 0, NULL})
#define LIST(...) __VA_ARGS__

/* Defines a synchronous call and its asynchronous form. */
#define TRANSFER_CALLS(name, async_name, parameters, transfer)                             \
    SIM_STREAM_CALL(name, _ptds, (LIST parameters), transfer_submit(transfer, NULL, true)) \
    SIM_STREAM_CALL(async_name, _ptsz, (LIST parameters, CUstream stream),                 \
                    transfer_submit(transfer, stream, false))

static struct transfer linear(struct side to, struct side from, size_t size_bytes) {
    return (struct transfer){
        .to = to, .from = from, .width_bytes = size_bytes, .height = 1, .depth = 1};
}

static struct transfer planar(const CUDA_MEMCPY2D *copy) {
    return transfer_from_3d(&(CUDA_MEMCPY3D){
        .srcXInBytes = copy->srcXInBytes,
        .srcY = copy->srcY,
        .srcMemoryType = copy->srcMemoryType,
        .srcHost = copy->srcHost,
        .srcDevice = copy->srcDevice,
        .srcPitch = copy->srcPitch,
        .dstXInBytes = copy->dstXInBytes,
        .dstY = copy->dstY,
        .dstMemoryType = copy->dstMemoryType,
        .dstHost = copy->dstHost,
        .dstDevice = copy->dstDevice,
        .dstPitch = copy->dstPitch,
        .WidthInBytes = copy->WidthInBytes,
        .Height = copy->Height,
        .Depth = 1,
    });
}

static struct transfer between(struct transfer transfer, CUcontext to, CUcontext from) {
    transfer.to.context = to != NULL ? to : context_current();
    transfer.from.context = from != NULL ? from : context_current();
    return transfer;
}

/* CUDA_MEMCPY3D_PEER has the layout of CUDA_MEMCPY3D, with contexts in place of the reserved
 * fields. */
static struct transfer peer_box(const CUDA_MEMCPY3D_PEER *copy) {
    CUDA_MEMCPY3D box;
    _Static_assert(sizeof box == sizeof *copy, "the two structs must have the same layout");
    memcpy(&box, copy, sizeof box);
    return between(transfer_from_3d(&box), copy->dstContext, copy->srcContext);
}

TRANSFER_CALLS(cuMemcpy, cuMemcpyAsync, (CUdeviceptr to, CUdeviceptr from, size_t size),
               linear(ANYWHERE(to), ANYWHERE(from), size))
TRANSFER_CALLS(cuMemcpyHtoD_v2, cuMemcpyHtoDAsync_v2,
               (CUdeviceptr to, const void *from, size_t size),
               linear(ON_DEVICE(to), ON_HOST(from), size))
TRANSFER_CALLS(cuMemcpyDtoH_v2, cuMemcpyDtoHAsync_v2, (void *to, CUdeviceptr from, size_t size),
               linear(ON_HOST(to), ON_DEVICE(from), size))
TRANSFER_CALLS(cuMemcpyDtoD_v2, cuMemcpyDtoDAsync_v2,
               (CUdeviceptr to, CUdeviceptr from, size_t size),
               linear(ON_DEVICE(to), ON_DEVICE(from), size))
TRANSFER_CALLS(cuMemcpyPeer, cuMemcpyPeerAsync,
               (CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context,
                size_t size),
               between(linear(ON_DEVICE(to), ON_DEVICE(from), size), to_context, from_context))
TRANSFER_CALLS(cuMemcpy3DPeer, cuMemcpy3DPeerAsync, (const CUDA_MEMCPY3D_PEER *copy),
               peer_box(copy))
TRANSFER_CALLS(cuMemcpy2D_v2, cuMemcpy2DAsync_v2, (const CUDA_MEMCPY2D *copy), planar(copy))
TRANSFER_CALLS(cuMemcpy3D_v2, cuMemcpy3DAsync_v2, (const CUDA_MEMCPY3D *copy),
               transfer_from_3d(copy))
SIM_STREAM_CALL(cuMemcpy2DUnaligned_v2, _ptds, (const CUDA_MEMCPY2D *copy),
                transfer_submit(planar(copy), NULL, true))

static CUresult copy_batch(const CUdeviceptr *to, const CUdeviceptr *from, const size_t *sizes,
                           size_t count, const CUmemcpyAttributes *attributes,
                           const size_t *first_copies, size_t attribute_count, CUstream stream) {
    REQUIRE(stream != CU_STREAM_LEGACY && (stream != NULL || call_defaults_per_thread()),
            CUDA_ERROR_INVALID_VALUE);
    REQUIRE(attributes != NULL && attribute_count > 0 && attribute_count <= count &&
                first_copies[0] == 0,
            CUDA_ERROR_INVALID_VALUE);
    for (size_t i = 0; i < count; i++) {
        TRY(transfer_submit(linear(ANYWHERE(to[i]), ANYWHERE(from[i]), sizes[i]), stream, false));
    }
    return CUDA_SUCCESS;
}

SIM_STREAM_CALL(cuMemcpyBatchAsync_v2, _ptsz,
                (CUdeviceptr * to, CUdeviceptr *from, size_t *sizes, size_t count,
                 CUmemcpyAttributes *attributes, size_t *first_copies, size_t attribute_count,
                 CUstream stream),
                copy_batch(to, from, sizes, count, attributes, first_copies, attribute_count,
                           stream))
SIM_STREAM_CALL(cuMemcpyBatchAsync, _ptsz,
                (CUdeviceptr * to, CUdeviceptr *from, size_t *sizes, size_t count,
                 CUmemcpyAttributes *attributes, size_t *first_copies, size_t attribute_count,
                 size_t *failed_index, CUstream stream),
                (*failed_index = SIZE_MAX, copy_batch(to, from, sizes, count, attributes,
                                                      first_copies, attribute_count, stream)))

struct transfer transfer_fill(CUdeviceptr to, size_t pitch_bytes, uint32_t value,
                              size_t element_bytes, size_t width, size_t height) {
    uint32_t repeat = element_bytes == 1 ? 0x01010101 : element_bytes == 2 ? 0x00010001 : 1;
    bool aligned = (to | pitch_bytes) % element_bytes == 0;
    return (struct transfer){.to = {CU_MEMORYTYPE_DEVICE, aligned ? to : 0, pitch_bytes, 0, NULL},
                             .width_bytes = width * element_bytes,
                             .height = height,
                             .depth = 1,
                             .pattern = value * repeat};
}

#define MEMSET_CALLS(bits, type)                                                            \
    TRANSFER_CALLS(cuMemsetD##bits##_v2, cuMemsetD##bits##Async,                            \
                   (CUdeviceptr to, type value, size_t count),                              \
                   transfer_fill(to, 0, value, sizeof value, count, 1))                     \
    TRANSFER_CALLS(cuMemsetD2D##bits##_v2, cuMemsetD2D##bits##Async,                        \
                   (CUdeviceptr to, size_t pitch, type value, size_t width, size_t height), \
                   transfer_fill(to, pitch, value, sizeof value, width, height))

MEMSET_CALLS(8, unsigned char)
MEMSET_CALLS(16, unsigned short)
MEMSET_CALLS(32, unsigned)
