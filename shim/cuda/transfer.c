#include "shim/cuda/transfer.h"
#include "shim/cuda/waiting.h"

enum { SIGNATURE_BASE = 0x7c0 };

struct transfer transfer_itself(const void *source, size_t index) {
    return ((const struct transfer *)source)[index];
}

/* Reading a page out to the host is no reason to fetch it first. */
static void add_footprint(const struct transfer *transfer, size_t index) {
    for (enum side side = 0; side < SIDES; side++) {
        uint64_t start = 0;
        uint64_t end = 0;
        box_extent(transfer, side, &start, &end);
        bool used = side == SIDE_WRITTEN || transfer->box.dstMemoryType != CU_MEMORYTYPE_HOST;
        footprint_add_range(&thread.footprint, start, end - start, (uint16_t)(2 * index + side),
                            used ? STREAMS_THROUGH : MAY_TOUCH);
    }
}

/* A copy past the end of an allocation would reach its neighbour, where the driver's own
 * allocations would have refused it. */
static bool is_in_bounds(const struct transfer *transfer) {
    for (enum side side = 0; side < SIDES; side++) {
        uint64_t start = 0;
        uint64_t end = 0;
        box_extent(transfer, side, &start, &end);
        if (end != start && pager_space_at(&process.pager, start) != NULL) {
            const struct allocation *allocation = pager_allocation_at(&process.pager, start);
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
    call->route =
        (struct route){call->submission.stream, call->submission.captured, call->synchronous};
    process_lock();
    for (size_t i = 0; i < call->count && call->route.stream != NULL && !call->takes_detour; i++) {
        struct transfer transfer = call->get(call->source, i);
        call->takes_detour = detour_is_needed(&transfer, &call->route);
    }
    process_unlock();
    return result;
}

CUresult transfer_submit_detours(const struct transfer_call *call) {
    CUresult result = CUDA_SUCCESS;
    for (size_t i = 0; i < call->count && result == CUDA_SUCCESS; i++) {
        result = detour_submit(call->get(call->source, i), &call->route);
    }
    return result;
}
