#include "shim/cuda/copy/staged_copy.h"
#include "shim/cuda/context/bounce.h"
#include "shim/cuda/memory/unmanaged.h"

/* The kind of memory on one side of a piece, as seen from the stream's GPU. */
struct end {
    enum {
        END_LOCAL,     /* device memory that this GPU may access; also a memset's source */
        END_HOST_PAGE, /* a page on the host that this GPU may access */
        END_REMOTE,    /* another GPU's page, on its device or the host, with no access granted */
        END_PINNED,    /* the program's pinned memory, which a kernel may access */
        END_OTHER,     /* pageable or managed memory, an array, or another GPU's unpaged memory */
    } kind;
    CUcontext context; /* the memory's context if only a Peer copy can reach it; otherwise NULL */
    bool is_host;      /* The memory is the program's own host memory. */
    CUresult failure;  /* the driver's error, if the pointer's attributes could not be read */
};

static const struct end local = {.kind = END_LOCAL};

/* Returns the device whose pages hold the side, or NO_DEVICE if the side is not in memshim's pages.
 * Also sets the side's address range. */
static int device_of(const struct transfer *transfer, enum side side, uint64_t *start,
                     uint64_t *end) {
    box_extent(transfer, side, start, end);
    int device = *end > *start ? pager_device_at(process.pager, *start) : NO_DEVICE;
    return device != NO_DEVICE && pager_device_at(process.pager, *end - 1) == device ? device
                                                                                     : NO_DEVICE;
}

static bool may_use(const struct route *route, int owner) {
    int device = route->stream->context->device;
    return owner == device || (devices[owner].peers >> device & 1) != 0;
}

/* Returns how many bytes of the side come before its pages first change between device and host, or
 * UINT64_MAX if they never do. */
static uint64_t uniform_bytes(const struct transfer *transfer, enum side side) {
    uint64_t start = 0;
    uint64_t end = 0;
    return device_of(transfer, side, &start, &end) != NO_DEVICE
               ? pager_uniform_bytes(process.pager, start, end)
               : UINT64_MAX;
}

bool staged_copy_is_needed(const struct transfer *transfer, const struct route *route) {
    ASSERT_LOCKED();
    bool is_needed = false;
    for (enum side side = 0; side < SIDES; side++) {
        uint64_t start = 0;
        uint64_t end = 0;
        int device = device_of(transfer, side, &start, &end);
        is_needed |= device != NO_DEVICE && (route->is_captured || !may_use(route, device) ||
                                             pager_is_on_host(process.pager, start) ||
                                             uniform_bytes(transfer, side) != UINT64_MAX);
    }
    return is_needed && box_is_well_formed(transfer);
}

/* Returns the context that owns the side's memory, or NULL if that is not known. The caller must
 * hold the lock. */
static CUcontext owner_of(const struct transfer *transfer, enum side side) {
    uint64_t start = 0;
    uint64_t end = 0;
    int device = device_of(transfer, side, &start, &end);
    struct allocation_facts allocation;
    const struct context *owner = NULL;
    if (device != NO_DEVICE && pager_find_allocation(process.pager, start, &allocation)) {
        owner =
            allocation.owner.context != NULL ? allocation.owner.context : contexts_oldest(device);
    }
    return transfer->contexts[side] != NULL || owner == NULL ? transfer->contexts[side]
                                                             : owner->handle;
}

/* Classifies a side that is not in memshim's pages. A range counts as accessible to a kernel only
 * if it lies within one allocation, because a kernel would fault on a range that the driver's copy
 * merely rejects. */
static struct end foreign_end(const struct transfer *transfer, enum side side,
                              const struct route *route) {
    uint64_t start = 0;
    uint64_t end = 0;
    box_extent(transfer, side, &start, &end);
    if (end == start) {
        return box_type(transfer, side) == CU_MEMORYTYPE_ARRAY
                   ? (struct end){END_OTHER, .context = transfer->contexts[side]}
                   : local;
    }
    CUpointer_attribute asked[] = {
        CU_POINTER_ATTRIBUTE_MEMORY_TYPE,    CU_POINTER_ATTRIBUTE_IS_MANAGED,
        CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, CU_POINTER_ATTRIBUTE_HOST_POINTER,
        CU_POINTER_ATTRIBUTE_DEVICE_POINTER, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
        CU_POINTER_ATTRIBUTE_RANGE_SIZE};
    struct {
        unsigned type, is_managed;
        int device;
        uint64_t host_address, device_address, start, size_bytes;
    } is = {0};
    CUresult result = REAL(cuPointerGetAttributes)(COUNT(asked), asked,
                                                   (void *[]){&is.type, &is.is_managed, &is.device,
                                                              &is.host_address, &is.device_address,
                                                              &is.start, &is.size_bytes},
                                                   start);
    if (result != CUDA_SUCCESS) {
        return (struct end){END_OTHER, .failure = result};
    }
    bool is_host = is.type == 0 || is.host_address != 0;
    bool is_usable =
        !is.is_managed && is.device_address == start && end <= is.start + is.size_bytes;
    if (is_usable && is.type == CU_MEMORYTYPE_DEVICE &&
        is.device == route->stream->context->device) {
        return local;
    }
    return (struct end){is_usable && is_host ? END_PINNED : END_OTHER, transfer->contexts[side],
                        .is_host = is_host};
}

/* Classifies a side by where its first byte is. */
static struct end end_of(const struct transfer *transfer, enum side side,
                         const struct route *route) {
    uint64_t start = 0;
    uint64_t end = 0;
    struct end found = local;
    process_lock();
    int device = device_of(transfer, side, &start, &end);
    if (device != NO_DEVICE && !may_use(route, device)) {
        found = (struct end){END_REMOTE, .context = owner_of(transfer, side)};
    } else if (device != NO_DEVICE &&
               (route->is_captured || pager_is_on_host(process.pager, start))) {
        found.kind = END_HOST_PAGE;
    }
    process_unlock();
    return device != NO_DEVICE ? found : foreign_end(transfer, side, route);
}

static CUresult submit_kernel(const struct transfer *piece, const struct route *route) {
    CUfunction *kept = &route->stream->context->copy_kernel;
    CUfunction kernel = __atomic_load_n(kept, __ATOMIC_ACQUIRE);
    CUresult result = CUDA_SUCCESS;
    if (kernel == NULL && (result = copy_kernel_load(&kernel)) == CUDA_SUCCESS) {
        __atomic_store_n(kept, kernel, __ATOMIC_RELEASE);
    }
    return result != CUDA_SUCCESS
               ? result
               : copy_kernel_launch(kernel, box_for_kernel(piece), route->stream->handle);
}

/* Submits one copy or memset directly, without a bounce buffer. At least one side is END_LOCAL,
 * unless neither side is in memshim's pages. */
static CUresult submit_leg(struct transfer leg, const struct route *route, struct end from,
                           struct end to) {
    if ((route->is_captured || leg.fill_bytes != 0) &&
        (from.kind == END_HOST_PAGE || to.kind == END_HOST_PAGE)) {
        return submit_kernel(&leg, route);
    }
    CUcontext here =
        from.context != NULL || to.context != NULL ? route->stream->context->handle : NULL;
    leg.contexts[SIDE_READ] = from.context != NULL ? from.context : here;
    leg.contexts[SIDE_WRITTEN] = to.context != NULL ? to.context : here;
    return box_submit(&leg, route->stream->handle);
}

/* Copies into the bounce buffer and out again, in parts that fit in the buffer. */
static CUresult copy_through_bounce(struct transfer rest, const struct bounce *bounce,
                                    const struct route *route, const struct end ends[SIDES]) {
    CUresult result = CUDA_SUCCESS;
    while (result == CUDA_SUCCESS && box_bytes(&rest) > bounce->size_bytes) {
        result = copy_through_bounce(box_cut(&rest, bounce->size_bytes), bounce, route, ends);
    }
    struct transfer out = rest;
    box_pack(&rest, SIDE_WRITTEN, bounce->address);
    box_pack(&out, SIDE_READ, bounce->address);
    result = result != CUDA_SUCCESS ? result : submit_leg(rest, route, ends[SIDE_READ], local);
    return result != CUDA_SUCCESS ? result : submit_leg(out, route, local, ends[SIDE_WRITTEN]);
}

static CUresult take_bounce(struct bounce **bounce, const struct transfer *piece,
                            const struct route *route) {
    process_lock();
    CUresult result = bounce_take(bounce, route->stream, box_bytes(piece), route->is_captured);
    process_unlock();
    return result;
}

static CUresult submit_by_bounce(const struct transfer *piece, const struct route *route,
                                 const struct end ends[SIDES]) {
    struct bounce *bounce = NULL;
    CUresult result = WITH_MEMORY_GIVEN_BACK(take_bounce(&bounce, piece, route));
    result = result != CUDA_SUCCESS ? result : copy_through_bounce(*piece, bounce, route, ends);
    if (bounce != NULL && !route->is_captured) {
        process_lock();
        bounce_give(bounce);
        process_unlock();
    }
    return result;
}

static bool suits_kernel(struct end end, const struct route *route) {
    return end.kind == END_HOST_PAGE || (end.kind == END_PINNED && route->is_captured);
}

static CUresult submit_piece(const struct transfer *piece, const struct route *route) {
    const struct end from = end_of(piece, SIDE_READ, route);
    const struct end to = end_of(piece, SIDE_WRITTEN, route);
    if (from.failure != CUDA_SUCCESS || to.failure != CUDA_SUCCESS) {
        return MAX(from.failure, to.failure);
    }
    if (suits_kernel(from, route) && suits_kernel(to, route)) {
        return submit_kernel(piece, route);
    }
    bool is_direct = piece->fill_bytes != 0
                         ? to.kind != END_REMOTE
                         : from.kind == END_LOCAL || to.kind == END_LOCAL ||
                               (from.kind >= END_PINNED && to.kind >= END_PINNED);
    return is_direct ? submit_leg(*piece, route, from, to)
                     : submit_by_bounce(piece, route, (struct end[]){from, to});
}

/* Splits the transfer into pieces whose sides are each wholly on the device or wholly on the host,
 * and submits the pieces. A box is halved recursively, first by slices and then by rows. A single
 * row is cut exactly where its pages change between device and host. */
static CUresult submit_cut_up(struct transfer rest, const struct route *route) {
    CUresult result = CUDA_SUCCESS;
    while (result == CUDA_SUCCESS) {
        process_lock();
        uint64_t read_bytes = uniform_bytes(&rest, SIDE_READ);
        uint64_t written_bytes = uniform_bytes(&rest, SIDE_WRITTEN);
        process_unlock();
        uint64_t bytes = MIN(read_bytes, written_bytes);
        if (bytes == UINT64_MAX || route->is_captured) {
            return submit_piece(&rest, route);
        }
        bytes = rest.box.Height * rest.box.Depth > 1 ? box_bytes(&rest) / 2 : bytes;
        result = submit_cut_up(box_cut(&rest, bytes), route);
    }
    return result;
}

/* Replaces CU_MEMORYTYPE_UNIFIED with explicit memory types, because the driver may infer the wrong
 * direction for a page that is on the host. */
static void spell_out_direction(struct transfer *transfer, const struct end ends[SIDES]) {
    CUDA_MEMCPY3D *box = &transfer->box;
    if (box->srcMemoryType == CU_MEMORYTYPE_UNIFIED) {
        box->srcMemoryType = ends[SIDE_READ].is_host ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
        box->srcHost = (const void *)box->srcDevice;
    }
    if (box->dstMemoryType == CU_MEMORYTYPE_UNIFIED) {
        box->dstMemoryType = ends[SIDE_WRITTEN].is_host ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE;
        box->dstHost = (void *)box->dstDevice;
    }
}

/* Submits a transfer whose host source must be read before the call returns. The source is first
 * copied to pageable memory, which the driver always reads before it returns. */
static CUresult submit_from_snapshot(struct transfer transfer, const struct route *route) {
    uint64_t start = 0;
    uint64_t end = 0;
    box_extent(&transfer, SIDE_READ, &start, &end);
    char *snapshot = malloc(MAX(end - start, 1));
    if (snapshot == NULL) {
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    transfer.box.srcHost = memcpy(snapshot, (const void *)start, end - start);
    transfer.box.srcXInBytes = transfer.box.srcY = transfer.box.srcZ = 0;
    CUresult result = submit_cut_up(transfer, route);
    free(snapshot);
    return result;
}

/* Makes later work on `stream` wait for the work that is now queued on `earlier`. */
static CUresult order_after(CUcontext context, CUstream stream, CUcontext earlier_context,
                            CUstream earlier) {
    CUevent event = NULL;
    enum entry entry = contexts_enter(earlier_context);
    CUresult result = REAL(cuEventCreate)(&event, CU_EVENT_DISABLE_TIMING);
    result = result != CUDA_SUCCESS ? result : REAL(cuEventRecord)(event, earlier);
    contexts_leave(entry);
    entry = contexts_enter(context);
    result = result != CUDA_SUCCESS ? result : REAL(cuStreamWaitEvent)(stream, event, 0);
    contexts_leave(entry);
    if (event != NULL) {
        REAL(cuEventDestroy_v2)(event);
    }
    return result;
}

/* A synchronous copy between contexts runs after the earlier work of each context, and before the
 * later work of each. This function reproduces that order with events. It is called once before the
 * copy is submitted and once after, as `is_submitted` says. */
static CUresult order_with_owners(const struct transfer *transfer, const struct route *route,
                                  bool is_submitted) {
    CUcontext here = route->stream->context->handle;
    CUstream stream = route->stream->handle;
    CUresult result = CUDA_SUCCESS;
    bool orders = route->is_synchronous &&
                  (stream == CU_STREAM_LEGACY || transfer->contexts[SIDE_READ] != NULL);
    for (enum side side = 0; orders && side < SIDES && result == CUDA_SUCCESS; side++) {
        process_lock();
        CUcontext owner = owner_of(transfer, side);
        process_unlock();
        if (owner != NULL && owner != here) {
            result = is_submitted ? order_after(owner, CU_STREAM_LEGACY, here, stream)
                                  : order_after(here, stream, owner, CU_STREAM_LEGACY);
        }
    }
    return result;
}

static CUresult submit_here(struct transfer transfer, const struct route *route) {
    const struct end ends[] = {end_of(&transfer, SIDE_READ, route),
                               end_of(&transfer, SIDE_WRITTEN, route)};
    spell_out_direction(&transfer, ends);
    CUresult result = MAX(ends[SIDE_READ].failure, ends[SIDE_WRITTEN].failure);
    result = result != CUDA_SUCCESS ? result : order_with_owners(&transfer, route, false);
    if (result == CUDA_SUCCESS) {
        result = transfer.reads_now && transfer.box.srcMemoryType == CU_MEMORYTYPE_HOST
                     ? submit_from_snapshot(transfer, route)
                     : submit_cut_up(transfer, route);
    }
    result = result != CUDA_SUCCESS ? result : order_with_owners(&transfer, route, true);
    bool waits = (transfer.reads_now && !ends[SIDE_READ].is_host) ||
                 (route->is_synchronous && (ends[SIDE_READ].is_host || ends[SIDE_WRITTEN].is_host));
    return result == CUDA_SUCCESS && waits ? REAL(cuStreamSynchronize)(route->stream->handle)
                                           : result;
}

CUresult staged_copy_submit(struct transfer transfer, const struct route *route) {
    if (box_bytes(&transfer) == 0 || !box_is_well_formed(&transfer)) {
        return box_bytes(&transfer) == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
    }
    enum entry entry = contexts_enter(route->stream->context->handle);
    CUresult result =
        entry != ENTRY_FAILED ? submit_here(transfer, route) : CUDA_ERROR_INVALID_CONTEXT;
    contexts_leave(entry);
    return result;
}
