/* One device's pool of *frames*: page-sized pieces of device memory or pinned host memory. Frames
 * are slow to create, so a frame that no page needs stays in the pool as *unused* until it is
 * reused or released. The pool keeps each tier within its budget.
 *
 * A *reservation* stands for a host frame that has not been created. It counts against the host's
 * limit like a frame, but pins nothing.
 *
 * An unused host frame may still hold a *host copy* of a page that is on the device: the page's
 * bytes as they were when it was fetched. Such a frame is reused only when no more host frames can
 * be created. */
#ifndef MEMSHIM_CORE_PAGER_MEMORY_FRAMES_H
#define MEMSHIM_CORE_PAGER_MEMORY_FRAMES_H

#include "core/budget.h"
#include "core/gpu.h"

struct frame {
    struct frame *prev, *next; /* list links; only the list of host copies uses `prev` */
    /* For a host copy, points to the page's `copy` field, which is cleared when the frame is
     * taken. */
    struct frame **keeper;
    struct frame_handle handle;
    enum tier tier;
    uint32_t unused_since;  /* the value of `now` when the frame became unused */
    uint64_t seen_in_check; /* the number of the last pager_check that counted this frame */
    struct digest *digests; /* one for each piece of a host frame; NULL until they are needed */
    /* For verification: `digests` is current, since no work can have written the frame. */
    bool has_digests;
    bool staged; /* the frame is also mapped at its staging address, where moves can reach it */
};

struct frames {
    const struct gpu *gpu;
    int device;
    uint64_t frame_bytes;
    uint64_t staging_start; /* an address range with one staging address for each record */
    struct frame *records;
    uint32_t record_count, records_used;
    struct frame *blank;      /* the list of records whose frames have been released */
    struct frame reservation; /* every page with a reservation has this record as its frame */
    uint32_t reservations;
    uint32_t now; /* in seconds, as counted by the calls to pager_decay_unlocking */
    /* The host copies, oldest first. They count in `unused_count`, but are not in the `unused`
     * list. */
    struct frame *copies;
    uint32_t copy_count, most_copies;
    /* `unpinned` counts the host frames that were released and not yet replaced, and `pinned_again`
     * counts the replacements. decay.c reads and resets both. */
    uint32_t unpinned, pinned_again;
    struct {
        struct budget *budget; /* all devices share the host's budget */
        struct frame *unused;
        uint32_t count, unused_count;
        /* A cap on `count`, set when the driver or the ranks' shared limit refuses a frame, and by
         * pager_give_back_unlocking. UINT32_MAX if there is no cap. */
        uint32_t ceiling;
    } tiers[TIERS];
};

/* Sets up an empty pool. Returns false if memory or addresses are lacking. */
bool frames_init(struct frames *frames, const struct gpu *gpu, int device, uint64_t frame_bytes,
                 struct budget *device_budget, struct budget *host_budget);
/* Releases the pool. Every frame must be unused. */
void frames_destroy(struct frames *frames);

/* Returns how many frames the tier may have in all. After a limit has shrunk, this can be fewer
 * than the tier has. */
uint32_t frames_capacity(const struct frames *frames, enum tier tier);
/* Returns how many more frames the tier's capacity allows to be taken now. */
uint32_t frames_available(const struct frames *frames, enum tier tier);
/* Claims room for `more` host frames or reservations, out of the host limit that this process
 * shares with the other ranks. Returns false if the other ranks leave too little. */
bool frames_claim_host(struct frames *frames, uint32_t more);
/* Returns whether a frame of this tier is available. For a host frame, it also claims room in the
 * shared limit. */
bool frames_claim_one(struct frames *frames, enum tier tier);
/* Returns an unused frame or a new frame, or NULL if the tier has no room or the driver refuses. */
struct frame *frames_take(struct frames *frames, enum tier tier);
/* Returns a reservation, or NULL if the host's limit has no room. Return it with frames_give. */
struct frame *frames_reserve(struct frames *frames);
/* Returns a frame to replace a reservation, on the device if a frame is available there, or NULL if
 * the driver refuses. The caller then gives the reservation back. */
struct frame *frames_redeem(struct frames *frames);
/* Call this before a new page takes a frame. Up to `uncovered` reservations need no frame set
 * aside. If the other reservations would need every free frame, this function pins one more host
 * frame. A refusal by the system then fails the allocation, and not some later launch. Returns
 * false on such a refusal. */
bool frames_cover_reservations(struct frames *frames, uint32_t uncovered);
/* Returns a frame or a reservation to the pool. */
void frames_give(struct frames *frames, struct frame *frame);
/* Returns a host frame to the pool as a host copy. `*keeper` points to the frame until the frame is
 * taken again, and is then set to NULL. */
void frames_keep_copy(struct frames *frames, struct frame *frame, struct frame **keeper);
/* Takes a particular host copy out of the pool. */
void frames_take_copy(struct frames *frames, struct frame *frame);
/* Allocates the frame's `digests` if it has none yet. Returns false if there is no memory. */
bool frames_make_room_for_digests(const struct frames *frames, struct frame *frame);
/* The next three functions map or unmap memory, so call them only when safety rule 3
 * (docs/architecture.md) allows a remap.
 *
 * frames_stage maps the frame at its staging address. It returns that address, or 0 on failure. */
uint64_t frames_stage(struct frames *frames, struct frame *frame);
/* Releases unused frames to the driver, host copies last, until only `keep_unused` are left. */
void frames_trim(struct frames *frames, enum tier tier, uint32_t keep_unused);
/* Releases the frames that have been unused for `age` seconds, as long as more than `keep_unused`
 * are left. It does not release host copies. */
void frames_release_old(struct frames *frames, enum tier tier, uint32_t age, uint32_t keep_unused);
/* Removes both tiers' ceilings, so that frames that were refused are asked for again. */
void frames_forget_refusals(struct frames *frames);

static inline bool frames_is_old(const struct frames *frames, uint32_t unused_since, uint32_t age) {
    return frames->now - unused_since >= age;
}

#endif
