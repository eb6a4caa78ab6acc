/* The table of functions through which the pager reaches the GPU, the memory limits and the clock.
 * The pager includes no CUDA header, so unit tests can supply a fake table.
 * shim/cuda/context/backend.c implements the table with the CUDA driver.
 *
 * A *page* is a fixed-size piece of the managed address range, and a *frame* is the physical device
 * or host memory that is mapped under a page. A *fence* is a CUDA event.
 *
 * The pager calls every function with the global lock held. Functions that return bool return true
 * on success. */
#ifndef MEMSHIM_CORE_GPU_H
#define MEMSHIM_CORE_GPU_H

#include "core/digest.h"

/* Where a frame's memory is. */
enum tier { TIER_DEVICE, TIER_HOST, TIERS };

/* The pager's own streams: one for copies toward each tier, and one for its kernels. */
enum lane { LANE_TO_DEVICE = TIER_DEVICE, LANE_TO_HOST = TIER_HOST, LANE_KERNELS, LANES };

/* How many pages can be digested (core/digest.h) at once on a device. Each of those pages needs one
 * *slot* in the array of results. */
enum { DIGEST_SLOTS = 128 };

/* One page for the digest kernel to process. */
struct digest_job {
    uint64_t address;
    unsigned slot; /* the slot that receives the digests of the page's pieces */
    bool poisons;  /* fill the page with NaNs instead of digesting it */
};

/* A fence has passed once the work that was queued before it has finished. FENCE_BROKEN means that
 * the driver returned an error. */
enum fence_state { FENCE_PENDING, FENCE_PASSED, FENCE_BROKEN };

/* Identifies a frame. `id` is the driver's allocation handle. `place` is the backend's description
 * of where the memory is, which is opaque to the pager. */
struct frame_handle {
    uint64_t id;
    const void *place;
};

struct gpu {
    /* These two reserve and free an address range, as cuMemAddressReserve and cuMemAddressFree
     * do. */
    bool (*reserve)(uint64_t size_bytes, uint64_t alignment, uint64_t *address);
    void (*unreserve)(uint64_t address, uint64_t size_bytes);
    bool (*create_frame)(int device, enum tier tier, uint64_t size_bytes,
                         struct frame_handle *handle);
    bool (*release_frame)(struct frame_handle handle);
    /* Maps the frame at the address, and grants the device and its peers access to it. */
    bool (*map)(int device, uint64_t address, uint64_t size_bytes, struct frame_handle handle);
    bool (*unmap)(uint64_t address, uint64_t size_bytes);
    /* Returns the current limit on host memory, which may have grown because the machine has more
     * memory available. */
    uint64_t (*host_limit_bytes)(void);
    /* Raises this process's claim on the host limit that it shares with other processes to
     * `size_bytes` in total, pinned or reserved. A larger claim is left as it is. Returns false if
     * the other processes leave too little. */
    bool (*claim_host)(uint64_t size_bytes);

    /* Returns the current limit on the device's memory, which may change with the other memory use
     * on the card. `wanted_bytes` is the total that the job is about to need, or 0. */
    uint64_t (*device_limit_bytes)(int device, uint64_t wanted_bytes);
    /* Returns the lane's stream, or NULL if the device has no usable context now. */
    void *(*lane_stream)(int device, enum lane lane);
    /* Queues an asynchronous copy between two mapped addresses. */
    bool (*copy)(void *stream, uint64_t to, uint64_t from, uint64_t size_bytes);
    /* Queues one launch of the digest kernel for all the jobs. Returns the array of slots, or NULL
     * on failure. A slot's digests become valid when a fence recorded after this call has passed,
     * and stay valid until the slot is reused. */
    const struct digest *(*digest)(void *stream, const struct digest_job *jobs, size_t count,
                                   uint64_t page_bytes);
    /* Records `*fence` on the stream. Creates the fence first if `*fence` is NULL. */
    bool (*record_fence)(void *stream, void **fence);
    enum fence_state (*query_fence)(void *fence);
    void (*destroy_fence)(void *fence);
    /* Like record_fence, but for a *timer*: a fence that also stores the GPU's time when it
     * passes. */
    bool (*record_timer)(void *stream, void **timer);
    /* Returns the state of the timer `to`. If that is FENCE_PASSED, `nanoseconds` receives the time
     * between the two timers. */
    enum fence_state (*time_between)(void *from, void *to, double *nanoseconds);

    /* Returns the time on the host's monotonic clock. */
    uint64_t (*now_ns)(void);
    /* Releases the lock briefly, as one round of a polling loop. `waited_ns` is how long the caller
     * has been waiting, and decides between spinning and sleeping. Other threads may have changed
     * any state by the time that this function returns. */
    void (*pause_unlocking)(uint64_t waited_ns);
};

#endif
