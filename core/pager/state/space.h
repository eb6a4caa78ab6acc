/* A *space* is all that the pager keeps for one device: its address ranges, page table,
 * allocations, moves and measurements. This module creates spaces, and keeps those parts consistent
 * as memory is allocated, locked and freed. The pager's entry points call it after they have done
 * any waiting that the safety rules require, so nothing here waits or releases the lock.
 *
 * pager.h defines the common terms, and memory/pages.h defines the states of a page. */
#ifndef MEMSHIM_CORE_PAGER_STATE_SPACE_H
#define MEMSHIM_CORE_PAGER_STATE_SPACE_H

#include "core/pager/measure/pace.h"
#include "core/pager/memory/extents.h"
#include "core/pager/memory/hints.h"
#include "core/pager/migrate/migrator.h"

#define ALL_PAGES UINT32_MAX
/* Two special owners of freed addresses (see memory/arena.h). No stream may reuse NOBODY's
 * addresses until the work queued so far is done. IN_GRACE addresses must also wait until the
 * tensors that were there have left their grace period, and until none of their pages is orphaned
 * (`is_orphaned` in memory/pages.h). */
#define NOBODY UINT64_MAX
#define IN_GRACE (UINT64_MAX - 1)
#define NO_RANGE ((struct range){0})

struct space_setup {
    int device;
    uint64_t page_bytes;
    const struct policy *policy;
    struct budget *device_budget, *host_budget;
    const struct timeline *timeline;
    struct listeners listeners;
};

struct space {
    struct pages pages;
    struct arena arena;
    struct extents extents;
    struct migrator migrator;
    struct hints hints;
    struct history *history;
    struct pace pace;
    struct slowdown slowdown;
    /* A stopwatch reads its timings in order. Collectives may wait a long time for other ranks, so
     * they have their own stopwatch and do not delay the other timings. */
    struct stopwatch collectives;
    struct allocation *allocations;
    struct block *graced; /* freed IN_GRACE blocks, which are not yet back in the arena */
    bool has_sparse_allocations;
    /* The card itself would have been full, so the framework would have emptied its cache at the
     * latest drop even without memshim. */
    bool is_drop_natural;
    bool awaits_drop; /* the framework is to empty its cache before the next launch */
    uint64_t allocated_bytes, last_allocation_id;
    /* Pages that launches under pressure found on the device, and on the host. */
    uint64_t hits, misses;
    uint64_t in_place_bytes; /* the total of host bytes that launches have used in place */
    uint32_t most_overflow;  /* the most live pages beyond the device's capacity at any launch */
    /* `allocations_reusing` counts the allocations whose pages all had frames already. */
    uint64_t allocations_made, allocations_reusing;
    uint64_t newly_backed_bytes; /* the total size of the pages that allocations gave frames to */
    uint64_t tensor_bytes;       /* in the tensors that the framework has reported and not freed */
    uint64_t most_tensor_bytes;  /* the peak of `tensor_bytes` since decay.c last reset it */
    uint32_t most_backed;        /* the peak of `pages.backed` in the last second */
    uint32_t crowded_at; /* the last second in which the job did not fit with room to spare */
};

/* Returns a new space, or NULL if memory or addresses are lacking. */
struct space *space_create(struct space_setup setup);

/* Returns whether the space is *under pressure*: pages may have to move or be mapped, so the pager
 * needs each launch's footprint. The answer rests on the capacity that state_update_capacities last
 * stored. */
bool space_under_pressure(const struct space *space);
/* Returns the size of all the space's device frames, in use or not. */
uint64_t space_held_bytes(const struct space *space);
/* Returns how many live bytes are on the device. It walks the page table. */
uint64_t space_live_bytes(const struct space *space);
/* Returns whether any page has a host frame or a reservation for one. */
static inline bool space_overflows(const struct space *space) {
    return space->pages.counts[PAGES_ON_HOST] > 0;
}

/* Returns whether the space has pinned no host memory, and is about to get back the device frames
 * that the framework's cache holds. */
static inline bool space_may_fit_after_drop(const struct space *space) {
    return space->awaits_drop && space->pages.frames.tiers[TIER_HOST].count == 0;
}

/* Returns how many unused host frames to keep, because the space's moves will need them again. */
static inline uint32_t space_spare_frames(const struct space *space) {
    return space_overflows(space) ? SPARE_FRAMES : 0;
}

/* Adds an address range with room for a block of `size_bytes`. Returns false if it cannot. */
bool space_grow(struct space *space, uint64_t size_bytes);
/* Returns the sparse allocation that holds the address, or NULL. */
struct allocation *space_sparse_at(const struct space *space, uint64_t address);
/* Returns how many of the range's pages have no frame or are not mapped. */
uint32_t space_unbacked(const struct space *space, uint64_t start, uint64_t end);

/* Makes the block a sparse allocation, or returns NULL if there is no memory. For an ordinary
 * allocation, the caller then backs the whole block and clears `is_sparse`. */
struct allocation *space_add_allocation(struct space *space, struct block *block,
                                        uint64_t size_bytes);
/* Gives each page of the range a frame or a reservation, and adds the range to the allocation.
 * Returns false on failure, and the pages that got a frame are then left vacant. */
bool space_back(struct space *space, struct allocation *allocation, uint64_t start, uint64_t end);
/* Removes the range from its sparse allocation. The pages keep their frames until those are
 * reclaimed. */
void space_unback(struct space *space, uint64_t start, uint64_t end);
/* Locks the range's pages on the device for as long as they are part of this allocation. Returns
 * false if there is no memory to record that. */
bool space_lock_on_device(struct space *space, struct allocation *allocation, uint64_t start,
                          uint64_t end);
/* Returns whether space_lock_on_device has locked every page of the range for this allocation. */
bool space_is_locked_on_device(const struct space *space, const struct allocation *allocation,
                               uint64_t start, uint64_t end);
/* Locks an allocation on the device while other processes share it, or unlocks it. */
void space_set_lent(struct space *space, struct allocation *allocation, bool is_lent);
/* Frees the allocation. Its addresses belong to `owner` until the work queued so far is done. Pass
 * ANYBODY only for an allocation that was never used, whose block then returns to its previous
 * owner. A sparse allocation must have no backed range left. */
void space_free(struct space *space, struct allocation *allocation, uint64_t owner);
/* Stops keeping orphaned pages for graphs. Call it when an allocation is about to fail, since the
 * framework would then have emptied its cache even without memshim, or when no allocation is
 * left. */
void space_forget_orphans(struct space *space);
/* Returns to the arena each IN_GRACE block that has no deferred free or orphaned page left. */
void space_open_graced(struct space *space);
/* Takes the frames from at most `most` vacant pages that no work can touch. Pages that overlap
 * `spared`, which may be empty, keep their frames. Returns how many vacant pages it skipped because
 * they may not be remapped yet. */
uint32_t space_reclaim_vacant(struct space *space, uint32_t most, struct range spared);
/* Maps every page that is in use, as safety rule 1 requires before unbounded work. Returns false if
 * a page cannot be mapped. */
bool space_map_all(struct space *space);
/* Claims the host memory that `page_count` more pages would need once the device is full. Returns
 * false if the other ranks that share the host limit leave too little. */
bool space_claim_room(struct space *space, uint64_t page_count);

#endif
