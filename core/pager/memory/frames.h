/* Page-sized pieces of device or pinned host memory, pooled because they are slow to make.
 *
 * A *promise* stands for a host frame that has not been made. It counts against the host's limit
 * like one, but pins nothing.
 *
 * An idle host frame may still hold a *host copy* of a page that is on the device: the page's bytes
 * as they were when it was fetched. Such a frame is reused only when no more host frames can
 * be allocated. */
#ifndef MEMSHIM_CORE_PAGER_MEMORY_FRAMES_H
#define MEMSHIM_CORE_PAGER_MEMORY_FRAMES_H

#include "core/budget.h"
#include "core/gpu.h"

struct frame {
    struct frame *prev, *next; /* prev only among the host copies */
    struct frame **keeper;     /* for a host copy, the page's `copy`; cleared when it is taken */
    struct frame_handle handle;
    enum tier tier;
    uint32_t unused_since; /* the value of `now` when the frame became idle */
    uint64_t seen_in_check;
    struct digest *digests; /* one for each piece of a host frame; NULL until they are needed */
    /* For verification: `digests` is current, since no work can have written the frame. */
    bool has_digests;
    bool staged; /* also mapped at an address of its own, for copies to reach it */
};

struct frames {
    const struct gpu *gpu;
    int device;
    uint64_t frame_bytes;
    uint64_t staging_start;
    struct frame *records;
    uint32_t record_count, records_used;
    struct frame *blank;
    struct frame reservation; /* every page that has one shares this record */
    uint32_t reservations;
    uint32_t now;         /* in seconds, as counted by the calls to pager_decay_unlocking */
    struct frame *copies; /* counted as idle, but not in that list; oldest first */
    uint32_t copy_count, most_copies;
    uint32_t unpinned, pinned_again; /* host frames that were released, and then made once more */
    struct {
        struct budget *budget; /* the host's is shared by every device */
        struct frame *unused;
        uint32_t count, unused_count;
        uint32_t ceiling; /* where the driver last refused one; UINT32_MAX if it has not */
    } tiers[TIERS];
};

bool frames_init(struct frames *frames, const struct gpu *gpu, int device, uint64_t frame_bytes,
                 struct budget *device_budget, struct budget *host_budget);
/* Every frame must be idle. */
void frames_destroy(struct frames *frames);

/* How many frames the tier may have in all, which can be fewer than it has. */
uint32_t frames_capacity(const struct frames *frames, enum tier tier);
/* How many could be taken now. */
uint32_t frames_available(const struct frames *frames, enum tier tier);
/* Claims room for `more` host frames or reservations, out of the host limit that this process
 * shares with the other ranks. */
bool frames_claim_host(struct frames *frames, uint32_t more);
/* Whether a frame of this tier is available. A host frame must also fit in the shared limit. */
bool frames_claim_one(struct frames *frames, enum tier tier);
struct frame *frames_take(struct frames *frames, enum tier tier);
/* NULL if the host's limit has no room. It is given back like a frame. */
struct frame *frames_reserve(struct frames *frames);
/* The frame that takes a promise's place: on the device if one is free there. */
struct frame *frames_redeem(struct frames *frames);
/* Before a new page takes a frame. It pins one more if the promises beyond so many have claim to
 * all that are free, so that the system's refusal meets the allocation and not some later launch.
 */
bool frames_cover_reservations(struct frames *frames, uint32_t uncovered);
void frames_give(struct frames *frames, struct frame *frame);
/* Gives back a host frame, which `*keeper` names for as long as its bytes are left alone. */
void frames_keep_copy(struct frames *frames, struct frame *frame, struct frame **keeper);
/* Takes that very frame again. */
void frames_take_copy(struct frames *frames, struct frame *frame);
/* Allocates the frame's `digests`, if it has none yet. */
bool frames_make_room_for_digests(const struct frames *frames, struct frame *frame);
/* The next three make remap calls. The address is 0 on failure. */
uint64_t frames_stage(struct frames *frames, struct frame *frame);
void frames_trim(struct frames *frames, enum tier tier, uint32_t keep_unused);
/* Releases the frames that have been idle for `age` seconds, as long as more than `keep_unused` are
 * left. It leaves host copies alone. */
void frames_release_old(struct frames *frames, enum tier tier, uint32_t age, uint32_t keep_unused);
/* Lets the next take ask the driver again. */
void frames_forget_refusals(struct frames *frames);

static inline bool frames_is_old(const struct frames *frames, uint32_t unused_since, uint32_t age) {
    return frames->now - unused_since >= age;
}

#endif
