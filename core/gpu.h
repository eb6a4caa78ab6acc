/* All that the pager may do to the outside world. Calls are made with the caller's lock
 * held, and those that return bool return true on success. */
#ifndef MEMSHIM_CORE_GPU_H
#define MEMSHIM_CORE_GPU_H

#include "core/digest.h"

enum tier { TIER_DEVICE, TIER_HOST, TIERS };

/* The pager's own streams: one for copies toward each tier, and one for its kernels. */
enum lane { LANE_TO_DEVICE = TIER_DEVICE, LANE_TO_HOST = TIER_HOST, LANE_KERNELS, LANES };

/* How many pages' digests may be under way at once on a device. */
enum { DIGEST_SLOTS = 128 };

/* One page's part in a launch of the digest kernel. */
struct digest_job {
    uint64_t address;
    unsigned slot; /* where the digests of the page's pieces go */
    bool poisons;  /* fill the page with NaNs instead of digesting it */
};

enum fence_state { FENCE_PENDING, FENCE_PASSED, FENCE_BROKEN };

/* The driver's name for a frame, and the backend's own note of where it is. */
struct frame_handle {
    uint64_t id;
    const void *place;
};

struct gpu {
    bool (*reserve)(uint64_t size_bytes, uint64_t alignment, uint64_t *address);
    void (*unreserve)(uint64_t address, uint64_t size_bytes);
    bool (*create_frame)(int device, enum tier tier, uint64_t size_bytes,
                         struct frame_handle *handle);
    bool (*release_frame)(struct frame_handle handle);
    /* Also grants access to the device and its peers. */
    bool (*map)(int device, uint64_t address, uint64_t size_bytes, struct frame_handle handle);
    bool (*unmap)(uint64_t address, uint64_t size_bytes);
    /* The host's limit now. It may have grown with the machine's memory. */
    uint64_t (*host_limit_bytes)(void);
    /* Returns whether this process may hold `size_bytes` of host memory in total, pinned or
     * reserved, given what the other processes that share the host limit hold. */
    bool (*claim_host)(uint64_t size_bytes);

    /* The device's limit now, which may follow what else is on the card. `wanted_bytes` is all that
     * the job is about to need, or 0. */
    uint64_t (*device_limit_bytes)(int device, uint64_t wanted_bytes);
    /* Returns the lane's stream, or NULL if the device has no usable context now. */
    void *(*lane_stream)(int device, enum lane lane);
    bool (*copy)(void *stream, uint64_t to, uint64_t from, uint64_t size_bytes);
    /* Queues one launch of the digest kernel for all the jobs. Returns the array of slots, or
     * NULL on failure. A slot's digests are valid from when a later fence passes until the
     * slot is reused. */
    const struct digest *(*digest)(void *stream, const struct digest_job *jobs, size_t count,
                                   uint64_t page_bytes);
    /* Creates the fence if it is NULL, and records it anew if not. */
    bool (*record_fence)(void *stream, void **fence);
    enum fence_state (*query_fence)(void *fence);
    void (*destroy_fence)(void *fence);
    /* A timer is a fence that notes when it passes, on the GPU's clock. */
    bool (*record_timer)(void *stream, void **timer);
    enum fence_state (*time_between)(void *from, void *to, double *nanoseconds);

    uint64_t (*now_ns)(void);
    /* Gives up the lock for a moment. Anything may have changed when it returns. */
    void (*pause_unlocking)(uint64_t waited_ns);
};

#endif
