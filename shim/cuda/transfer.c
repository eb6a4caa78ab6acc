#include "shim/cuda/transfer.h"
#include "shim/cuda/waiting.h"

enum { SIGNATURE_BASE = 0x7c0 };

struct transfer transfer_linear(CUmemorytype to_type, uint64_t to, CUmemorytype from_type,
                                uint64_t from, size_t size_bytes) {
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

struct transfer transfer_fill(CUdeviceptr to, size_t pitch_bytes, unsigned value,
                              unsigned element_bytes, size_t width, size_t height) {
    struct transfer transfer =
        transfer_linear(CU_MEMORYTYPE_DEVICE, to, CU_MEMORYTYPE_HOST, 0, width * element_bytes);
    transfer.box.dstPitch = pitch_bytes;
    transfer.box.Height = height;
    transfer.fill_bytes = element_bytes;
    transfer.fill_value = value;
    return transfer;
}

struct transfer transfer_itself(const void *source, size_t index) {
    return ((const struct transfer *)source)[index];
}

void transfer_extent(const struct transfer *transfer, bool written, uint64_t *start,
                     uint64_t *end) {
    const CUDA_MEMCPY3D *box = &transfer->box;
    CUmemorytype type = written ? box->dstMemoryType : box->srcMemoryType;
    uint64_t pitch = written ? box->dstPitch : box->srcPitch;
    uint64_t rows = written ? box->dstHeight : box->srcHeight;
    uint64_t base = type == CU_MEMORYTYPE_HOST ? (uint64_t)(written ? box->dstHost : box->srcHost)
                    : written                  ? box->dstDevice
                                               : box->srcDevice;
    *start = base + (written ? (box->dstZ * rows + box->dstY) * pitch + box->dstXInBytes
                             : (box->srcZ * rows + box->srcY) * pitch + box->srcXInBytes);
    bool empty = type == CU_MEMORYTYPE_ARRAY || box->WidthInBytes == 0 || box->Height == 0 ||
                 box->Depth == 0;
    *end = empty ? *start
                 : *start + ((box->Depth - 1) * rows + box->Height - 1) * pitch + box->WidthInBytes;
}

/* How many bytes of one side may go in one piece. Needs the lock. */
static uint64_t uniform_bytes(const struct transfer *transfer, bool written, bool captured,
                              bool *unsure) {
    uint64_t start = 0;
    uint64_t end = 0;
    transfer_extent(transfer, written, &start, &end);
    const struct cache *cache = end > start ? manager_cache_at(&process.manager, start) : NULL;
    if (cache == NULL || !pages_contain(&cache->pages, end - 1) ||
        (!captured && cache->pages.counts[PAGES_ON_HOST] == 0)) {
        return UINT64_MAX;
    }
    const struct page *first = pages_at(&cache->pages, start);
    CUmemorytype type = written ? transfer->box.dstMemoryType : transfer->box.srcMemoryType;
    *unsure |= type == CU_MEMORYTYPE_UNIFIED && (captured || page_is_on(first, TIER_HOST));
    FOR_EACH_PAGE (page, &cache->pages, start, end) {
        if (page != first &&
            (captured || page_is_on(page, TIER_HOST) != page_is_on(first, TIER_HOST))) {
            return pages_address(&cache->pages, page) - start;
        }
    }
    return UINT64_MAX;
}

static uint64_t piece_bytes(const struct transfer *transfer, bool captured, bool *unsure) {
    uint64_t written = uniform_bytes(transfer, true, captured, unsure);
    uint64_t read = uniform_bytes(transfer, false, captured, unsure);
    return MIN(written, read);
}

/* Reading a page out to the host is no reason to fetch it first. */
static void add_footprint(const struct transfer *transfer, size_t index) {
    for (int written = 0; written < 2; written++) {
        uint64_t start = 0;
        uint64_t end = 0;
        transfer_extent(transfer, written, &start, &end);
        bool used = written || transfer->box.dstMemoryType != CU_MEMORYTYPE_HOST;
        footprint_add_range(&thread.footprint, start, end - start,
                            (uint16_t)(2 * index + (size_t)written),
                            used ? STREAMS_THROUGH : MAY_TOUCH);
    }
}

/* A copy past the end of an allocation would reach its neighbour, where the driver's own
 * allocations would have refused it. */
static bool is_in_bounds(const struct transfer *transfer) {
    for (int written = 0; written < 2; written++) {
        uint64_t start = 0;
        uint64_t end = 0;
        transfer_extent(transfer, written, &start, &end);
        if (end != start && manager_cache_at(&process.manager, start) != NULL) {
            const struct allocation *allocation = manager_allocation_at(&process.manager, start);
            if (allocation == NULL || end < start ||
                end > allocation->start + allocation->size_bytes) {
                return false;
            }
        }
    }
    return true;
}

static bool uses_host(const CUDA_MEMCPY3D *box) {
    return box->dstMemoryType == CU_MEMORYTYPE_HOST ||
           (box->srcMemoryType == CU_MEMORYTYPE_HOST && box->srcHost != NULL);
}

CUresult transfer_start(struct transfer_call *call) {
    if (process_mode() == MODE_OFF || call->count == 0) {
        return CUDA_SUCCESS;
    }
    struct transfer first = call->get(call->source, 0);
    if (call->synchronous && uses_host(&first.box)) {
        waiting_drive_until_stream(call->stream);
    }
    process_lock();
    for (size_t i = 0; i < call->count; i++) {
        struct transfer transfer = call->get(call->source, i);
        if (!is_in_bounds(&transfer)) {
            process_unlock();
            return CUDA_ERROR_INVALID_VALUE;
        }
    }
    uint32_t signature = SIGNATURE_BASE + 16 * first.fill_bytes + 4 * first.box.srcMemoryType +
                         first.box.dstMemoryType;
    if (submission_open(&call->submission, call->stream,
                        (struct work_kind){.signature = signature, .bounded = true})) {
        for (size_t i = 0; i < call->count; i++) {
            struct transfer transfer = call->get(call->source, i);
            add_footprint(&transfer, i);
        }
    }
    CUresult result = submission_start(&call->submission);
    process_lock();
    for (size_t i = 0; i < call->count && !call->in_pieces; i++) {
        struct transfer transfer = call->get(call->source, i);
        bool unsure = false;
        call->in_pieces =
            piece_bytes(&transfer, call->submission.captured, &unsure) != UINT64_MAX || unsure;
    }
    process_unlock();
    return result;
}

static CUmemorytype explicit_type(CUdeviceptr address) {
    process_lock();
    bool ours = manager_cache_at(&process.manager, address) != NULL;
    process_unlock();
    unsigned type = 0;
    void *host_address = NULL;
    if (!ours) {
        REAL(cuPointerGetAttributes)
        (2,
         (CUpointer_attribute[]){CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                 CU_POINTER_ATTRIBUTE_HOST_POINTER},
         (void *[]){&type, &host_address}, address);
    }
    bool on_device = ours || type == CU_MEMORYTYPE_DEVICE ||
                     (type == CU_MEMORYTYPE_HOST && host_address == NULL);
    return on_device ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST;
}

static void spell_out_direction(CUDA_MEMCPY3D *box) {
    if (box->srcMemoryType == CU_MEMORYTYPE_UNIFIED) {
        box->srcMemoryType = explicit_type(box->srcDevice);
        box->srcHost = (const void *)box->srcDevice;
    }
    if (box->dstMemoryType == CU_MEMORYTYPE_UNIFIED) {
        box->dstMemoryType = explicit_type(box->dstDevice);
        box->dstHost = (void *)box->dstDevice;
    }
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

static CUresult submit_whole(const struct transfer *transfer, CUstream stream) {
    const CUDA_MEMCPY3D *box = &transfer->box;
    uint64_t to = 0;
    uint64_t from = 0;
    uint64_t end = 0;
    transfer_extent(transfer, true, &to, &end);
    transfer_extent(transfer, false, &from, &end);
    if (transfer->fill_bytes != 0) {
        return submit_fill(transfer, to, stream);
    }
    if (box->Height * box->Depth != 1 || box->dstMemoryType == CU_MEMORYTYPE_ARRAY ||
        box->srcMemoryType == CU_MEMORYTYPE_ARRAY) {
        return REAL(cuMemcpy3DAsync_v2)(box, stream);
    }
    if (box->srcMemoryType == CU_MEMORYTYPE_HOST) {
        return box->dstMemoryType == CU_MEMORYTYPE_HOST
                   ? REAL(cuMemcpyAsync)(to, from, box->WidthInBytes, stream)
                   : REAL(cuMemcpyHtoDAsync_v2)(to, (const void *)from, box->WidthInBytes, stream);
    }
    return box->dstMemoryType == CU_MEMORYTYPE_HOST
               ? REAL(cuMemcpyDtoHAsync_v2)((void *)to, from, box->WidthInBytes, stream)
               : REAL(cuMemcpyDtoDAsync_v2)(to, from, box->WidthInBytes, stream);
}

/* Moves the first `amount` of one dimension from `rest` to what is returned. */
#define CUT(rest, size, from_offset, to_offset, amount) \
    ({                                                  \
        struct transfer head = (rest);                  \
        head.box.size = (amount);                       \
        (rest).box.size -= head.box.size;               \
        (rest).box.from_offset += head.box.size;        \
        (rest).box.to_offset += head.box.size;          \
        head;                                           \
    })

/* Halves the slices, then the rows, and cuts a single row at the boundary itself. */
static CUresult submit_cut_up(struct transfer rest, const struct transfer_call *call) {
    for (;;) {
        bool unsure = false;
        process_lock();
        uint64_t bytes = piece_bytes(&rest, call->submission.captured, &unsure);
        process_unlock();
        if (bytes == UINT64_MAX) {
            return submit_whole(&rest, call->stream);
        }
        struct transfer part = rest.box.Depth > 1 ? CUT(rest, Depth, srcZ, dstZ, rest.box.Depth / 2)
                               : rest.box.Height > 1
                                   ? CUT(rest, Height, srcY, dstY, rest.box.Height / 2)
                                   : CUT(rest, WidthInBytes, srcXInBytes, dstXInBytes, bytes);
        CUresult result = submit_cut_up(part, call);
        if (result != CUDA_SUCCESS) {
            return result;
        }
    }
}

CUresult transfer_submit_pieces(struct transfer_call *call) {
    CUresult result = CUDA_SUCCESS;
    bool waits = false;
    for (size_t i = 0; i < call->count && result == CUDA_SUCCESS; i++) {
        struct transfer transfer = call->get(call->source, i);
        spell_out_direction(&transfer.box);
        waits |= call->synchronous && uses_host(&transfer.box);
        result = submit_cut_up(transfer, call);
    }
    return result == CUDA_SUCCESS && waits ? REAL(cuStreamSynchronize)(call->stream) : result;
}
