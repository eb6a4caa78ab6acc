#include "shim/cuda/copy/transfer.h"
#include "shim/cuda/submit/waiting.h"

enum { SIGNATURE_BASE = 0x7c0 };

struct transfer transfer_itself(const void *source, size_t index) {
    return ((const struct transfer *)source)[index];
}

static void add_sides(const struct transfer *transfer, size_t index, struct footprint *footprint) {
    for (enum side side = 0; side < SIDES; side++) {
        uint64_t start = 0;
        uint64_t end = 0;
        box_extent(transfer, side, &start, &end);
        struct use use = side == SIDE_WRITTEN                                ? OVERWRITES
                         : transfer->box.dstMemoryType != CU_MEMORYTYPE_HOST ? USES
                                                                             : COPIES_OUT;
        if (end != start) {
            footprint_add(footprint,
                          (struct touch){start, end - start, .slot = (uint16_t)(2 * index + side),
                                         .use = use});
        }
    }
}

static void add_footprint(const struct work *work, struct footprint *footprint) {
    const struct transfer_call *call = work->source;
    for (size_t i = 0; i < call->count; i++) {
        struct transfer transfer = call->get(call->source, i);
        add_sides(&transfer, i, footprint);
    }
}

/* The driver rejects a copy that runs past the end of one of its own allocations. In memshim's
 * pages such a copy would reach the next allocation, so the bounds are checked here. Freed memory
 * that is still in its grace period counts as in bounds. */
static bool is_in_bounds(const struct transfer *transfer) {
    for (enum side side = 0; side < SIDES; side++) {
        uint64_t start = 0;
        uint64_t end = 0;
        box_extent(transfer, side, &start, &end);
        struct allocation_facts allocation;
        if (end == start || pager_device_at(process.pager, start) == NO_DEVICE) {
            continue;
        }
        bool is_inside = pager_find_allocation(process.pager, start, &allocation)
                             ? end <= allocation.start + allocation.size_bytes
                             : pager_is_in_grace(process.pager, start, end);
        if (end < start || !is_inside) {
            return false;
        }
    }
    return true;
}

static bool is_managed(uint64_t address) {
    process_lock();
    bool is_ours = process_is_managing() && pager_device_at(process.pager, address) != NO_DEVICE;
    process_unlock();
    return is_ours;
}

/* Returns whether the destination is pageable host memory. The driver reports memory type 0 for
 * pageable memory, but also for a page of memshim's that is not mapped at present. */
static bool writes_pageable(const struct transfer *transfer) {
    CUmemorytype given = box_type(transfer, SIDE_WRITTEN);
    if (given != CU_MEMORYTYPE_HOST && given != CU_MEMORYTYPE_UNIFIED) {
        return false;
    }
    uint64_t start = 0;
    uint64_t end = 0;
    box_extent(transfer, SIDE_WRITTEN, &start, &end);
    unsigned type = 0;
    return end > start &&
           REAL(cuPointerGetAttributes)(1, &(CUpointer_attribute){CU_POINTER_ATTRIBUTE_MEMORY_TYPE},
                                        (void *[]){&type}, start) == CUDA_SUCCESS &&
           type == 0 && !is_managed(start);
}

/* Returns whether the driver will make this thread wait for the stream's earlier work. Even an
 * asynchronous copy waits if its destination is pageable, as in PyTorch's `tensor.cpu()`. */
static bool waits_for_stream(const struct transfer_call *call, const struct transfer *first) {
    const CUDA_MEMCPY3D *box = &first->box;
    bool uses_host = box->dstMemoryType == CU_MEMORYTYPE_HOST ||
                     (box->srcMemoryType == CU_MEMORYTYPE_HOST && box->srcHost != NULL);
    return (call->synchronous && uses_host) || (thread.is_under_pressure && writes_pageable(first));
}

static CUresult start_unlocking(struct transfer_call *call, uint32_t signature) {
    for (size_t i = 0; i < call->count; i++) {
        struct transfer transfer = call->get(call->source, i);
        if (!is_in_bounds(&transfer)) {
            return CUDA_ERROR_INVALID_VALUE;
        }
    }
    const struct work work = {.target = streams_take_target_unlocking(call->stream),
                              .signature = signature,
                              .bounded = true,
                              .add_footprint = add_footprint,
                              .source = call};
    CUresult result = submission_start_unlocking(&call->submission, &work);
    call->route = (struct route){work.target.stream, work.target.is_capturing, call->synchronous};
    bool is_tracked = result == CUDA_SUCCESS && call->route.stream != NULL;
    for (size_t i = 0; is_tracked && i < call->count && !call->is_staged; i++) {
        struct transfer transfer = call->get(call->source, i);
        call->is_staged = staged_copy_is_needed(&transfer, &call->route);
    }
    return result;
}

CUresult transfer_start(struct transfer_call *call) {
    if (process_mode() == MODE_OFF || call->count == 0) {
        return CUDA_SUCCESS;
    }
    struct transfer first = call->get(call->source, 0);
    if (waits_for_stream(call, &first)) {
        waiting_drive_until_stream(call->stream);
    }
    process_lock();
    CUresult result =
        start_unlocking(call, SIGNATURE_BASE + 16 * first.fill_bytes + 4 * first.box.srcMemoryType +
                                  first.box.dstMemoryType);
    process_unlock();
    return result;
}

CUresult transfer_submit_staged(const struct transfer_call *call) {
    CUresult result = CUDA_SUCCESS;
    for (size_t i = 0; i < call->count && result == CUDA_SUCCESS; i++) {
        result = staged_copy_submit(call->get(call->source, i), &call->route);
    }
    return result;
}
