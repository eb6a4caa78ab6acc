#include "shim/cuda/context/backend.h"
#include "core/text.h"
#include "shim/cuda/context/limits.h"
#include "shim/cuda/context/streams.h"
#include "shim/cuda/device/host_frames.h"

/* Returns whether the call succeeded, and logs a failure if MEMSHIM_LOG=debug. */
static bool check(CUresult result, const char *what) {
    if (result != CUDA_SUCCESS) {
        DEBUG("%s failed: %s", what, driver_error_name(result));
    }
    return result == CUDA_SUCCESS;
}

static bool reserve(uint64_t size_bytes, uint64_t alignment, uint64_t *address) {
    CUdeviceptr start = 0;
    bool reserved = check(REAL(cuMemAddressReserve)(&start, size_bytes, alignment, 0, 0),
                          "reserving an address range");
    *address = reserved ? start : 0;
    return reserved;
}

static void unreserve(uint64_t address, uint64_t size_bytes) {
    check(REAL(cuMemAddressFree)(address, size_bytes), "freeing an address range");
}

/* Like `check`, for a call that creates or maps device memory. A failure near the device limit
 * costs little, but a failure far below the limit sends most of the job to the host. So the user is
 * warned once if less than half of the limit is in use, unless other programs have filled the card,
 * which has a warning of its own. */
static bool check_device(int device, CUresult result, const char *what) {
    if (result == CUDA_SUCCESS) {
        return true;
    }
    struct budget budget = pager_device_facts(process.pager, device).budget;
    bool is_explained = result == CUDA_ERROR_OUT_OF_MEMORY && limits_blame_neighbours(device);
    if (!is_explained && budget.used_bytes < budget.limit_bytes / 2 &&
        !devices[device].was_refused) {
        devices[device].was_refused = true;
        text_say("%s failed with %s when memshim held %s of its limit of %s on device %d. Until "
                 "the driver gives more, the rest of the job stays in host memory, which is slow. "
                 "Run `memshim doctor` to check the driver",
                 what, driver_error_name(result), text_size(budget.used_bytes).text,
                 text_size(budget.limit_bytes).text, device);
    }
    return check(result, what);
}

static bool create_frame(int device, enum tier tier, uint64_t size_bytes,
                         struct frame_handle *handle) {
    if (tier == TIER_HOST) {
        return check(host_frames_create(&devices[device], size_bytes, handle),
                     "creating a host frame");
    }
    const struct frame_place *place = &devices[device].frame_kind.device;
    CUmemGenericAllocationHandle id = 0;
    CUresult result = REAL(cuMemCreate)(&id, size_bytes, &place->properties, 0);
    *handle = (struct frame_handle){id, place};
    return check_device(device, result, "allocating device memory");
}

static bool is_on_device(struct frame_handle handle) {
    const struct frame_place *place = handle.place;
    return place != NULL && place->properties.location.type == CU_MEM_LOCATION_TYPE_DEVICE;
}

static bool release_frame(struct frame_handle handle) {
    if (handle.place != NULL && !is_on_device(handle)) {
        host_frames_retry_places();
    }
    return check(REAL(cuMemRelease)(handle.id), "releasing a frame");
}

static bool unmap(uint64_t address, uint64_t size_bytes) {
    return check(REAL(cuMemUnmap)(address, size_bytes), "unmapping a page");
}

static bool map(int device, uint64_t address, uint64_t size_bytes, struct frame_handle handle) {
    CUresult result = REAL(cuMemMap)(address, size_bytes, 0, handle.id, 0);
    if (result == CUDA_SUCCESS &&
        (result = frame_grant(handle.place, devices[device].peers | 1U << device, address,
                              size_bytes)) != CUDA_SUCCESS) {
        unmap(address, size_bytes);
    }
    return is_on_device(handle) ? check_device(device, result, "mapping device memory")
                                : check(result, "mapping a page");
}

static void *lane_stream(int device, enum lane lane) {
    struct stream **stream = &devices[device].lane_streams[lane];
    struct context *context = contexts_oldest(device);
    if (context == NULL || context->ending_thread != NULL) {
        return NULL;
    }
    if (*stream == NULL) {
        *stream = streams_create(context);
    }
    return *stream;
}

/* One side of a move is always device memory. So this call does not block the caller, whether the
 * driver treats the other side as host memory or as device memory. */
static bool copy(void *handle, uint64_t to, uint64_t from, uint64_t size_bytes) {
    const struct stream *stream = handle;
    enum entry entry = contexts_enter(stream->context->handle);
    bool queued =
        entry != ENTRY_FAILED &&
        check(REAL(cuMemcpyDtoDAsync_v2)(to, from, size_bytes, stream->handle), "copying a page");
    contexts_leave(entry);
    return queued;
}

static const struct digest *digest(void *handle, const struct digest_job *jobs, size_t count,
                                   uint64_t page_bytes) {
    const struct stream *stream = handle;
    enum entry entry = contexts_enter(stream->context->handle);
    const struct digest *digests =
        entry != ENTRY_FAILED
            ? digester_queue(&stream->context->digester, stream->handle, jobs, count, page_bytes)
            : NULL;
    contexts_leave(entry);
    return digests;
}

static bool record(void *stream, void **fence, unsigned flags) {
    CUevent event = *fence;
    bool recorded = streams_record(stream, &event, flags);
    *fence = event;
    return recorded;
}

static bool record_fence(void *stream, void **fence) {
    return record(stream, fence, CU_EVENT_DISABLE_TIMING);
}

static bool record_timer(void *stream, void **timer) {
    return record(stream, timer, CU_EVENT_DEFAULT);
}

static enum fence_state query_fence(void *fence) {
    CUresult result = process_may_ruin_capture() ? CUDA_ERROR_NOT_READY : REAL(cuEventQuery)(fence);
    if (result == CUDA_ERROR_NOT_READY) {
        return FENCE_PENDING;
    }
    return check(result, "querying an event") ? FENCE_PASSED : FENCE_BROKEN;
}

static enum fence_state time_between(void *from, void *to, double *nanoseconds) {
    enum fence_state state = query_fence(to);
    float milliseconds = 0;
    if (state == FENCE_PASSED &&
        !check(REAL(cuEventElapsedTime)(&milliseconds, from, to), "reading a timer")) {
        return FENCE_BROKEN;
    }
    *nanoseconds = (double)milliseconds * (double)MILLISECOND_NS;
    return state;
}

static void destroy_fence(void *fence) {
    check(REAL(cuEventDestroy_v2)(fence), "destroying an event");
}

const struct gpu backend = {
    .reserve = reserve,
    .unreserve = unreserve,
    .create_frame = create_frame,
    .release_frame = release_frame,
    .map = map,
    .unmap = unmap,
    .host_limit_bytes = host_frames_limit_bytes,
    .claim_host = host_frames_claim,
    .device_limit_bytes = limits_follow_card,
    .lane_stream = lane_stream,
    .copy = copy,
    .digest = digest,
    .record_fence = record_fence,
    .query_fence = query_fence,
    .destroy_fence = destroy_fence,
    .record_timer = record_timer,
    .time_between = time_between,
    .now_ns = process_now_ns,
    .pause_unlocking = process_pause_unlocking,
};
