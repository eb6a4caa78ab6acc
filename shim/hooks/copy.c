/* Hooks on copies and memsets.
 *
 * Each hook restates its arguments as a `struct transfer`, which describes any copy or memset as a
 * CUDA_MEMCPY3D (shim/cuda/copy/box.h). TRANSFER (shim/cuda/copy/transfer.h) then keeps the pages
 * involved from moving, and either makes the program's own call or replaces it with a staged
 * copy. */
#include "shim/cuda/copy/transfer.h"
#include "shim/frameworks/kernels/uploads.h"
#include "shim/hooks/before_work.h"
#include "shim/hooks/sharing.h"

#define HOST CU_MEMORYTYPE_HOST
#define DEVICE CU_MEMORYTYPE_DEVICE
#define UNIFIED CU_MEMORYTYPE_UNIFIED
#define LIST(...) __VA_ARGS__

/* The body of a hook that makes one copy or memset. `original` is the program's own call, and
 * `description` is the equivalent struct transfer. */
#define ONE_TRANSFER(original, description, on_stream, is_synchronous)                          \
    ({                                                                                          \
        const struct transfer one = description;                                                \
        CUstream given = stream_or_default(on_stream, per_thread);                              \
        before_work();                                                                          \
        uploads_note(&one, given);                                                              \
        TRANSFER(original, .get = transfer_itself, .source = &one, .count = 1, .stream = given, \
                 .synchronous = (is_synchronous));                                              \
    })
#define SYNC_HOOKS(name, parameters, arguments, description) \
    HOOK_BOTH_FORMS(name, _ptds, (LIST parameters),          \
                    ONE_TRANSFER(real(LIST arguments), description, NULL, true))
/* Defines a call's four hooks: synchronous and asynchronous, each for the legacy default stream and
 * for the per-thread default stream. */
#define TRANSFER_HOOKS(name, async_name, parameters, arguments, description) \
    SYNC_HOOKS(name, parameters, arguments, description)                     \
    HOOK_BOTH_FORMS(async_name, _ptsz, (LIST parameters, CUstream stream),   \
                    ONE_TRANSFER(real(LIST arguments, stream), description, stream, false))

/* The fields that the 2D, 3D and peer descriptions share. */
#define COMMON_FIELDS(copy)                                                                     \
    .srcXInBytes = (copy)->srcXInBytes, .srcY = (copy)->srcY,                                   \
    .srcMemoryType = (copy)->srcMemoryType, .srcHost = (copy)->srcHost,                         \
    .srcDevice = (copy)->srcDevice, .srcArray = (copy)->srcArray, .srcPitch = (copy)->srcPitch, \
    .dstXInBytes = (copy)->dstXInBytes, .dstY = (copy)->dstY,                                   \
    .dstMemoryType = (copy)->dstMemoryType, .dstHost = (copy)->dstHost,                         \
    .dstDevice = (copy)->dstDevice, .dstArray = (copy)->dstArray, .dstPitch = (copy)->dstPitch, \
    .WidthInBytes = (copy)->WidthInBytes, .Height = (copy)->Height

static struct transfer from_2d(const CUDA_MEMCPY2D *copy) {
    if (copy == NULL) {
        return (struct transfer){0};
    }
    return (struct transfer){.box = {COMMON_FIELDS(copy), .Depth = 1,
                                     .srcHeight = copy->srcY + copy->Height,
                                     .dstHeight = copy->dstY + copy->Height}};
}

static struct transfer from_3d(const CUDA_MEMCPY3D *copy) {
    return copy != NULL ? (struct transfer){.box = *copy} : (struct transfer){0};
}

static struct transfer from_peer(const CUDA_MEMCPY3D_PEER *copy) {
    if (copy == NULL) {
        return (struct transfer){0};
    }
    return (struct transfer){.box = {COMMON_FIELDS(copy), .Depth = copy->Depth, .srcZ = copy->srcZ,
                                     .dstZ = copy->dstZ, .srcHeight = copy->srcHeight,
                                     .dstHeight = copy->dstHeight},
                             .contexts = {copy->srcContext, copy->dstContext}};
}

static struct transfer between(CUdeviceptr to, CUcontext to_context, CUdeviceptr from,
                               CUcontext from_context, size_t size_bytes) {
    struct transfer transfer = box_linear(DEVICE, to, DEVICE, from, size_bytes);
    transfer.contexts[SIDE_READ] = from_context;
    transfer.contexts[SIDE_WRITTEN] = to_context;
    return transfer;
}

/* Describes a copy between a CUDA array and linear device memory. `is_target` says whether the
 * array is the destination. */
static struct transfer with_array(bool is_target, CUarray array, size_t offset, CUdeviceptr address,
                                  size_t size_bytes) {
    struct transfer transfer =
        box_linear(is_target ? CU_MEMORYTYPE_ARRAY : DEVICE, address,
                   is_target ? DEVICE : CU_MEMORYTYPE_ARRAY, address, size_bytes);
    transfer.box.srcArray = transfer.box.dstArray = array;
    *(is_target ? &transfer.box.dstXInBytes : &transfer.box.srcXInBytes) = offset;
    return transfer;
}

TRANSFER_HOOKS(cuMemcpy, cuMemcpyAsync, (CUdeviceptr to, CUdeviceptr from, size_t size),
               (to, from, size), box_linear(UNIFIED, to, UNIFIED, from, size))
TRANSFER_HOOKS(cuMemcpyHtoD_v2, cuMemcpyHtoDAsync_v2,
               (CUdeviceptr to, const void *from, size_t size), (to, from, size),
               box_linear(DEVICE, to, HOST, (uint64_t)from, size))
TRANSFER_HOOKS(cuMemcpyDtoH_v2, cuMemcpyDtoHAsync_v2, (void *to, CUdeviceptr from, size_t size),
               (to, from, size), box_linear(HOST, (uint64_t)to, DEVICE, from, size))
TRANSFER_HOOKS(cuMemcpyDtoD_v2, cuMemcpyDtoDAsync_v2,
               (CUdeviceptr to, CUdeviceptr from, size_t size), (to, from, size),
               box_linear(DEVICE, to, DEVICE, from, size))
TRANSFER_HOOKS(cuMemcpyPeer, cuMemcpyPeerAsync,
               (CUdeviceptr to, CUcontext to_context, CUdeviceptr from, CUcontext from_context,
                size_t size),
               (to, to_context, from, from_context, size),
               between(to, to_context, from, from_context, size))
TRANSFER_HOOKS(cuMemcpy2D_v2, cuMemcpy2DAsync_v2, (const CUDA_MEMCPY2D *copy), (copy),
               from_2d(copy))
TRANSFER_HOOKS(cuMemcpy3D_v2, cuMemcpy3DAsync_v2, (const CUDA_MEMCPY3D *copy), (copy),
               from_3d(copy))
TRANSFER_HOOKS(cuMemcpy3DPeer, cuMemcpy3DPeerAsync, (const CUDA_MEMCPY3D_PEER *copy), (copy),
               from_peer(copy))
SYNC_HOOKS(cuMemcpy2DUnaligned_v2, (const CUDA_MEMCPY2D *copy), (copy), from_2d(copy))
SYNC_HOOKS(cuMemcpyDtoA_v2, (CUarray to, size_t offset, CUdeviceptr from, size_t size),
           (to, offset, from, size), with_array(true, to, offset, from, size))
SYNC_HOOKS(cuMemcpyAtoD_v2, (CUdeviceptr to, CUarray from, size_t offset, size_t size),
           (to, from, offset, size), with_array(false, from, offset, to, size))

#define MEMSET_HOOKS(bits, type)                                                            \
    TRANSFER_HOOKS(cuMemsetD##bits##_v2, cuMemsetD##bits##Async,                            \
                   (CUdeviceptr to, type value, size_t count), (to, value, count),          \
                   box_fill(to, 0, value, sizeof value, count, 1))                          \
    TRANSFER_HOOKS(cuMemsetD2D##bits##_v2, cuMemsetD2D##bits##Async,                        \
                   (CUdeviceptr to, size_t pitch, type value, size_t width, size_t height), \
                   (to, pitch, value, width, height),                                       \
                   box_fill(to, pitch, value, sizeof value, width, height))

MEMSET_HOOKS(8, unsigned char)
MEMSET_HOOKS(16, unsigned short)
MEMSET_HOOKS(32, unsigned)

struct batch {
    const CUdeviceptr *to, *from;
    const size_t *sizes;
    const CUmemcpyAttributes *attributes;
    /* for each attribute, the index of the first copy that it applies to */
    const size_t *first_copies;
    size_t attribute_count;
};

static struct transfer from_batch(const void *source, size_t index) {
    const struct batch *batch = source;
    struct transfer transfer =
        box_linear(UNIFIED, batch->to[index], UNIFIED, batch->from[index], batch->sizes[index]);
    for (size_t i = 0; batch->attributes != NULL && batch->first_copies != NULL &&
                       i < batch->attribute_count && batch->first_copies[i] <= index;
         i++) {
        transfer.reads_now =
            batch->attributes[i].srcAccessOrder == CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL;
    }
    return transfer;
}

#define BATCH_PARAMETERS                                              \
    CUdeviceptr *to, CUdeviceptr *from, size_t *sizes, size_t copies, \
        CUmemcpyAttributes *attributes, size_t *first_copies, size_t attribute_count
#define BATCH to, from, sizes, copies, attributes, first_copies, attribute_count
#define BATCH_TRANSFER(original)                                                                  \
    ({                                                                                            \
        before_work();                                                                            \
        TRANSFER(original, .get = from_batch,                                                     \
                 .source =                                                                        \
                     &(struct batch){to, from, sizes, attributes, first_copies, attribute_count}, \
                 .count = to != NULL && from != NULL && sizes != NULL ? copies : 0,               \
                 .stream = stream_or_default(stream, per_thread));                                \
    })

HOOK_BOTH_FORMS(cuMemcpyBatchAsync, _ptsz, (BATCH_PARAMETERS, size_t *failed, CUstream stream),
                BATCH_TRANSFER(real(BATCH, failed, stream)))
HOOK_BOTH_FORMS(cuMemcpyBatchAsync_v2, _ptsz, (BATCH_PARAMETERS, CUstream stream),
                BATCH_TRANSFER(real(BATCH, stream)))

/* Describes one copy of a 3D batch that has no CUDA arrays. When both operands are pointers, the
 * extent and the row lengths are in bytes. */
static struct transfer from_3d_batch(const void *source, size_t index) {
    const CUDA_MEMCPY3D_BATCH_OP *copy = (const CUDA_MEMCPY3D_BATCH_OP *)source + index;
    const CUextent3D extent = copy->extent;
    struct transfer transfer =
        box_linear(UNIFIED, copy->dst.op.ptr.ptr, UNIFIED, copy->src.op.ptr.ptr, extent.width);
    transfer.reads_now = copy->srcAccessOrder == CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL;
    transfer.box.Height = extent.height;
    transfer.box.Depth = extent.depth;
    transfer.box.srcPitch = MAX(copy->src.op.ptr.rowLength, extent.width);
    transfer.box.dstPitch = MAX(copy->dst.op.ptr.rowLength, extent.width);
    transfer.box.srcHeight = MAX(copy->src.op.ptr.layerHeight, extent.height);
    transfer.box.dstHeight = MAX(copy->dst.op.ptr.layerHeight, extent.height);
    return transfer;
}

/* If a copy involves a CUDA array, its sizes are in elements of that array, so the bytes that the
 * copy touches are not known. A batch with such a copy is therefore passed to the driver unchanged,
 * and this function first locks the memory behind all of the batch's pointers on the device. */
static CUresult lock_if_with_arrays(const CUDA_MEMCPY3D_BATCH_OP *copies, size_t count,
                                    bool *has_arrays) {
    CUresult result = CUDA_SUCCESS;
    for (size_t i = 0; copies != NULL && i < count; i++) {
        *has_arrays |= copies[i].src.type == CU_MEMCPY_OPERAND_TYPE_ARRAY ||
                       copies[i].dst.type == CU_MEMCPY_OPERAND_TYPE_ARRAY;
    }
    for (size_t i = 0; *has_arrays && i < 2 * count && result == CUDA_SUCCESS; i++) {
        const CUmemcpy3DOperand *operand = i % 2 == 0 ? &copies[i / 2].src : &copies[i / 2].dst;
        result =
            operand->type == CU_MEMCPY_OPERAND_TYPE_POINTER
                ? sharing_lock_on_device(operand->op.ptr.ptr, REST_OF_ALLOCATION, &(bool){false})
                : result;
    }
    return result;
}

#define BATCH_3D_TRANSFER(original)                                                         \
    ({                                                                                      \
        before_work();                                                                      \
        bool has_arrays = false;                                                            \
        CUresult locked = lock_if_with_arrays(copies, total, &has_arrays);                  \
        locked != CUDA_SUCCESS ? locked                                                     \
        : has_arrays           ? SUBMIT_UNBOUNDED(stream_or_default(stream, per_thread),    \
                                                  "cuMemcpy3DBatchAsync", original)         \
                               : TRANSFER(original, .get = from_3d_batch, .source = copies, \
                                          .count = copies != NULL ? total : 0,              \
                                          .stream = stream_or_default(stream, per_thread));           \
    })

HOOK_BOTH_FORMS(cuMemcpy3DBatchAsync, _ptsz,
                (size_t total, CUDA_MEMCPY3D_BATCH_OP *copies, size_t *failed,
                 unsigned long long flags, CUstream stream),
                BATCH_3D_TRANSFER(real(total, copies, failed, flags, stream)))
HOOK_BOTH_FORMS(cuMemcpy3DBatchAsync_v2, _ptsz,
                (size_t total, CUDA_MEMCPY3D_BATCH_OP *copies, unsigned long long flags,
                 CUstream stream),
                BATCH_3D_TRANSFER(real(total, copies, flags, stream)))
