#include "work/transfer.h"
#include "memory/tensors.h"
#include "memory/trace.h"
#include "work/engine.h"
#include "work/operators.h"
#include "work/stream.h"

struct transfer_op {
    struct op op;
    struct transfer transfer;
    struct tensor *to_tensor, *from_tensor;
    bool drops_data; /* a large write under SIMGPU_DATA=0, which stores zeros */
    bool is_staged;  /* the source is read from `staged` */
    char staged[];   /* a snapshot of a pageable source, taken at the call */
};

static uint64_t rows_of(const struct transfer *transfer) {
    return transfer->height * transfer->depth;
}

static uint64_t row_address(const struct transfer *transfer, const struct side *side,
                            uint64_t row) {
    return side->address + row / transfer->height * side->slice_bytes +
           row % transfer->height * side->pitch_bytes;
}

static bool is_pageable(const struct side *side) {
    return side->type == CU_MEMORYTYPE_HOST && space_find(side->address) == NULL;
}

/* Finds the location of one side, and fails if any of it is unmapped or in another location. It is
 * not known whether the real driver lets one transfer span device and host pages, so simgpu
 * refuses. */
static CUresult locate(const struct transfer *transfer, const struct side *side, int *location) {
    *location = HOST;
    if (side->type != CU_MEMORYTYPE_DEVICE) {
        return CUDA_SUCCESS;
    }
    const struct mapping *first = space_find(side->address);
    REQUIRE(first != NULL, CUDA_ERROR_INVALID_VALUE);
    *location = first->store->location;
    for (uint64_t row = 0; row < rows_of(transfer); row++) {
        uint64_t address = row_address(transfer, side, row);
        for (uint64_t end = address + transfer->width_bytes; address < end;) {
            const struct mapping *mapping = space_find(address);
            REQUIRE(mapping != NULL && mapping->store->location == *location,
                    CUDA_ERROR_INVALID_VALUE);
            REQUIRE(mapping == first || mapping->kind == MAPPING_VIRTUAL, CUDA_ERROR_INVALID_VALUE);
            address += mapping_rest(mapping, address, end - address);
        }
    }
    return CUDA_SUCCESS;
}

/* Returns a new reference to the store at `address`, or NULL after a fault. Sets `*offset` to the
 * position in the store, and lowers `*size_bytes` to the part that lies in this store. */
static struct store *open_side(struct toucher *toucher, const struct side *side, uint64_t address,
                               uint64_t *offset, uint64_t *size_bytes) {
    *offset = 0;
    if (side->type != CU_MEMORYTYPE_DEVICE) {
        struct store *store = store_wrap((void *)address, *size_bytes, HOST);
        const struct mapping *around = space_find(address);
        store->is_anonymous = around != NULL && around->kind == MAPPING_PINNED;
        return store;
    }
    struct mapping *mapping = space_touch(toucher, address);
    if (mapping == NULL) {
        return NULL;
    }
    *offset = address - mapping->start;
    *size_bytes = mapping_rest(mapping, address, *size_bytes);
    mapping->store->references++;
    return mapping->store;
}

static void move_row(const struct transfer_op *op, struct toucher *toucher, uint64_t to,
                     uint64_t from) {
    const struct transfer *transfer = &op->transfer;
    bool fills = transfer->from.type == 0 || op->drops_data;
    for (uint64_t done = 0, step = 0; done < transfer->width_bytes; done += step) {
        uint64_t to_offset = 0;
        uint64_t from_offset = 0;
        step = transfer->width_bytes - done;
        struct store *target = open_side(toucher, &transfer->to, to + done, &to_offset, &step);
        struct store *source =
            fills ? NULL : open_side(toucher, &transfer->from, from + done, &from_offset, &step);
        if (target != NULL && fills) {
            store_fill(target, to_offset, step, op->drops_data ? 0 : transfer->pattern);
        } else if (target != NULL && source != NULL) {
            if (target->location == HOST && !target->is_frame) {
                tensor_check_host_read(source, from_offset, step);
            }
            store_copy(target, to_offset, source, from_offset, step);
            operators_follow_copy(target, to_offset, source, from_offset, step);
        }
        if (source != NULL) {
            store_release(source);
        }
        if (target != NULL) {
            store_release(target);
        }
    }
}

static uint64_t time_transfer(const struct transfer *transfer, int device, int to, int from,
                              uint64_t start_ns) {
    uint64_t bytes = transfer->width_bytes * rows_of(transfer);
    bool is_memset = transfer->from.type == 0;
    if (is_memset || (to == from && to != HOST)) {
        struct kernel_cost cost = {0};
        *(to == HOST ? &cost.host_bytes[TO_HOST] : &cost.device_bytes) =
            is_memset ? bytes : 2 * bytes;
        return engine_run_kernel(device, start_ns, cost);
    }
    uint64_t end_ns = start_ns;
    if (from == HOST || to != HOST) {
        sim.stats.bytes_to_device += bytes;
        end_ns = engine_carry(to == HOST ? device : to, TO_DEVICE, start_ns, bytes);
    }
    if (to == HOST || from != HOST) {
        sim.stats.bytes_to_host += bytes;
        uint64_t out_ns = engine_carry(from == HOST ? device : from, TO_HOST, start_ns, bytes);
        end_ns = MAX(end_ns, out_ns);
    }
    return end_ns;
}

/* A side has the rights of the stream's device, or in a Peer copy those of its own context. */
static uint32_t rights_of(const struct side *side, CUcontext running) {
    return 1U << (side->context != NULL ? side->context : running)->device;
}

/* A "bare frame" is cuMemMap memory that holds no tensor at the destination address. simgpu takes a
 * copy into a bare frame to be part of a pager's move. */
static bool goes_to_bare_frame(const struct transfer_op *op) {
    const struct mapping *target = space_find(op->transfer.to.address);
    return op->to_tensor == NULL && target != NULL && target->kind == MAPPING_VIRTUAL;
}

/* Returns the source tensor to check for lost bytes, or NULL to skip the check. A copy cannot be
 * cancelled, so a pager's copy may still be queued after its source has been freed and reused. That
 * is harmless in itself. The stamps are copied into the bare frame, so a loss is still detected if
 * the frame is ever used. */
static struct tensor *source_to_check(const struct transfer_op *op) {
    return goes_to_bare_frame(op) && op->from_tensor != NULL && op->from_tensor->is_freed
               ? NULL
               : op->from_tensor;
}

void simgpu_flip_bit_in_next_move(void) {
    call_lock();
    sim.flips_next_move = true;
    call_unlock();
}

static void flip_first_bit(uint64_t address) {
    const struct mapping *mapping = space_find(address);
    *store_bytes(mapping->store, address - mapping->start, &(uint64_t){0}, &(uint64_t){0}) ^= 1;
}

static bool run_transfer(struct op *base, struct toucher *toucher, uint64_t *time_ns) {
    struct transfer_op *op = (struct transfer_op *)base;
    struct transfer *transfer = &op->transfer;
    int to = HOST;
    int from = HOST;
    if (locate(transfer, &transfer->to, &to) != CUDA_SUCCESS ||
        locate(transfer, &transfer->from, &from) != CUDA_SUCCESS) {
        context_fault(
            "a copy or memset touched an unmapped page, or spanned both device and host pages",
            transfer->to.address);
        return true;
    }
    if (op->is_staged) {
        transfer->from.address = (uint64_t)op->staged;
    }
    toucher->copies_as =
        rights_of(&transfer->to, toucher->context) | rights_of(&transfer->from, toucher->context);
    for (uint64_t row = 0; row < rows_of(transfer); row++) {
        uint64_t target = row_address(transfer, &transfer->to, row);
        uint64_t source = row_address(transfer, &transfer->from, row);
        tensor_read(toucher, source_to_check(op), source, source + transfer->width_bytes);
        move_row(op, toucher, target, source);
        tensor_wrote(toucher, op->to_tensor, target, target + transfer->width_bytes,
                     op->drops_data ? WAS_MADE_UP : WAS_KEPT);
    }
    if (sim.flips_next_move && from != to && goes_to_bare_frame(op)) {
        sim.flips_next_move = false;
        flip_first_bit(transfer->to.address);
    }
    *time_ns = time_transfer(transfer, toucher->context->device, to, from, *time_ns);
    return true;
}

static void retain_tensors(struct op *op) {
    tensor_retain(((struct transfer_op *)op)->to_tensor);
    tensor_retain(((struct transfer_op *)op)->from_tensor);
}

static void release_tensors(struct op *op) {
    tensor_release(((struct transfer_op *)op)->to_tensor);
    tensor_release(((struct transfer_op *)op)->from_tensor);
}

/* Validates one side, and resolves the unified memory type to host or device. The real driver may
 * mistake a host frame for CPU memory, so a copy of a host frame must state its direction. */
static CUresult settle(const struct transfer *transfer, struct side *side) {
    const struct mapping *mapping = space_find(side->address);
    if (side->type == CU_MEMORYTYPE_UNIFIED) {
        REQUIRE(mapping == NULL || mapping->kind != MAPPING_VIRTUAL ||
                    mapping->store->location != HOST,
                CUDA_ERROR_INVALID_VALUE);
        side->type = mapping != NULL ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST;
    }
    REQUIRE(side->type != CU_MEMORYTYPE_ARRAY, CUDA_ERROR_NOT_SUPPORTED);
    REQUIRE(side->type != CU_MEMORYTYPE_HOST || mapping == NULL ||
                (uint64_t)mapping->store->flat == mapping->start,
            CUDA_ERROR_INVALID_VALUE);
    REQUIRE(side->type == 0 || rows_of(transfer) == 1 || side->pitch_bytes >= transfer->width_bytes,
            CUDA_ERROR_INVALID_VALUE);
    int location = HOST;
    return locate(transfer, side, &location);
}

/* A copy into a bare frame belongs to a pager, and not to whichever operator is open. */
static void note_submission(struct op *base, CUstream stream) {
    struct transfer_op *op = (struct transfer_op *)base;
    tensor_submitted(op->to_tensor);
    if (!goes_to_bare_frame(op)) {
        operators_adopt(base, stream, "a copy");
    }
}

static const struct op_type transfer_type = {.run = run_transfer,
                                             .cloned = retain_tensors,
                                             .destroyed = release_tensors,
                                             .submitted = note_submission};

static CUresult create_op(struct op **created, struct transfer transfer, bool may_stage) {
    TRY(settle(&transfer, &transfer.to));
    TRY(settle(&transfer, &transfer.from));
    uint64_t bytes = transfer.width_bytes * rows_of(&transfer);
    bool drops_data =
        !sim.config.keeps_data && bytes > LARGE_BYTES && transfer.from.type != CU_MEMORYTYPE_DEVICE;
    bool stages = may_stage && !drops_data && is_pageable(&transfer.from);
    struct transfer_op *op = op_create(&transfer_type, sizeof *op + (stages ? bytes : 0));
    if (stages) {
        for (uint64_t row = 0; row < rows_of(&transfer); row++) {
            memcpy(op->staged + row * transfer.width_bytes,
                   (void *)row_address(&transfer, &transfer.from, row), transfer.width_bytes);
        }
        transfer.from.pitch_bytes = transfer.width_bytes;
        transfer.from.slice_bytes = transfer.width_bytes * transfer.height;
    }
    op->transfer = transfer;
    op->drops_data = drops_data;
    op->is_staged = stages;
    op->to_tensor = tensor_find_or_replayed(transfer.to.address);
    op->from_tensor = tensor_find_or_replayed(transfer.from.address);
    trace_tensor("use", op->to_tensor);
    trace_tensor("use", op->from_tensor);
    trace_run();
    *created = &op->op;
    return CUDA_SUCCESS;
}

CUresult transfer_create_op(struct op **created, struct transfer transfer) {
    return create_op(created, transfer, false);
}

/* A host frame counts as host memory, even if the call passes it as a device pointer. */
static bool is_on_host(const struct side *side) {
    const struct mapping *mapping = space_find(side->address);
    return side->type != 0 && (mapping == NULL || mapping->store->location == HOST);
}

static bool is_managed(const struct side *side) {
    const struct mapping *mapping = space_find(side->address);
    return mapping != NULL && mapping->kind == MAPPING_MANAGED;
}

bool transfer_blocks_replay(const struct op *op) {
    const struct transfer *transfer = &((const struct transfer_op *)op)->transfer;
    return op->type == &transfer_type && is_on_host(&transfer->to) && is_on_host(&transfer->from) &&
           (mapping_is_host_frame(space_find(transfer->to.address)) ||
            mapping_is_host_frame(space_find(transfer->from.address)));
}

enum blocking { NEVER_BLOCKS, WAITS_FOR_STREAM, WAITS_FOR_ITSELF };

/* Returns how the call blocks the host, following CUDA's "API synchronization behavior". A pageable
 * source is snapshotted before the call returns, so the call need not wait for that copy itself. */
static enum blocking blocking_of(const struct transfer *transfer, bool synchronous) {
    const struct side *to = &transfer->to;
    const struct side *from = &transfer->from;
    bool to_host = is_on_host(to) && (synchronous || !is_managed(to));
    bool from_host = is_on_host(from) && (synchronous || !is_managed(from));
    if ((to_host && from_host) || is_pageable(to)) {
        return WAITS_FOR_ITSELF;
    }
    if (is_pageable(from)) {
        return synchronous || sim.config.pageable_waits ? WAITS_FOR_STREAM : NEVER_BLOCKS;
    }
    return synchronous && (to_host || from_host) ? WAITS_FOR_ITSELF : NEVER_BLOCKS;
}

static CUresult check_rights(const struct side *side, CUstream stream) {
    const struct mapping *mapping = space_find(side->address);
    return mapping == NULL || mapping->kind == MAPPING_GRAPH ||
                   mapping_serves_copy(mapping, rights_of(side, stream->context))
               ? CUDA_SUCCESS
               : CUDA_ERROR_INVALID_VALUE;
}

/* A synchronous peer copy runs after the earlier work, and before the later work, of both its
 * contexts. This is called before the copy is submitted, and again afterwards with `has_run`
 * true. */
static CUresult order_with_peers(const struct transfer *transfer, CUstream stream, bool has_run) {
    const CUcontext peers[] = {transfer->to.context, transfer->from.context};
    for (size_t i = 0; i < COUNT(peers); i++) {
        CUstream legacy = peers[i] != NULL ? peers[i]->legacy : stream;
        if (legacy != stream) {
            TRY(stream_order(legacy));
            stream_join(has_run ? legacy : stream, has_run ? stream : legacy);
            legacy->last_serial = sim.serial;
        }
    }
    return CUDA_SUCCESS;
}

CUresult transfer_submit(struct transfer transfer, CUstream handle, bool synchronous) {
    CUstream stream = NULL;
    TRY(stream_resolve(handle, &stream));
    if (transfer.width_bytes == 0 || rows_of(&transfer) == 0) {
        return CUDA_SUCCESS;
    }
    TRY(settle(&transfer, &transfer.to));
    TRY(settle(&transfer, &transfer.from));
    TRY(check_rights(&transfer.to, stream));
    TRY(check_rights(&transfer.from, stream));
    bool is_captured = stream->capture != NULL;
    REQUIRE(!is_captured || transfer.to.context == NULL, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    enum blocking blocking = blocking_of(&transfer, synchronous);
    if (blocking == WAITS_FOR_STREAM && (synchronous || !is_captured)) {
        TRY(stream_synchronize(stream));
    }
    TRY(synchronous ? order_with_peers(&transfer, stream, false) : CUDA_SUCCESS);
    struct op *op = NULL;
    TRY(create_op(&op, transfer, !is_captured));
    sim_spend_us(sim.config.profile->launch_us);
    TRY(stream_submit(stream, op));
    TRY(synchronous ? order_with_peers(&transfer, stream, true) : CUDA_SUCCESS);
    return blocking == WAITS_FOR_ITSELF && !is_captured ? stream_synchronize(stream) : CUDA_SUCCESS;
}

static struct side side_from_3d(CUmemorytype type, const void *host, CUdeviceptr device,
                                uint64_t pitch_bytes, uint64_t rows, const size_t position[3]) {
    uint64_t base = type == CU_MEMORYTYPE_HOST ? (uint64_t)host : device;
    uint64_t offset = (position[2] * rows + position[1]) * pitch_bytes + position[0];
    return (struct side){type, base + offset, pitch_bytes, pitch_bytes * rows, NULL};
}

struct transfer transfer_from_3d(const CUDA_MEMCPY3D *copy) {
    return (struct transfer){
        .to = side_from_3d(copy->dstMemoryType, copy->dstHost, copy->dstDevice, copy->dstPitch,
                           copy->dstHeight, (size_t[]){copy->dstXInBytes, copy->dstY, copy->dstZ}),
        .from =
            side_from_3d(copy->srcMemoryType, copy->srcHost, copy->srcDevice, copy->srcPitch,
                         copy->srcHeight, (size_t[]){copy->srcXInBytes, copy->srcY, copy->srcZ}),
        .width_bytes = copy->WidthInBytes,
        .height = copy->Height,
        .depth = copy->Depth,
    };
}
