/* One device's space: its addresses, pages, allocations and history. Nothing here waits. */
#ifndef MEMSHIM_CORE_PAGER_STATE_SPACE_H
#define MEMSHIM_CORE_PAGER_STATE_SPACE_H

#include "core/pager/measure/pace.h"
#include "core/pager/memory/extents.h"
#include "core/pager/memory/hints.h"
#include "core/pager/migrate/migrator.h"

#define ALL_PAGES UINT32_MAX
/* Owners of freed addresses that no stream may reuse: before the work queued so far is done, and
 * before the grace of the tensors that were there has ended too. */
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
    struct block *graced; /* not yet back in the arena */
    bool has_sparse_allocations;
    /* The card itself would have been full, so the framework would have emptied its cache at the
     * latest drop even without memshim. */
    bool is_drop_natural;
    bool awaits_drop; /* the framework is to empty its cache before the next launch */
    uint64_t allocated_bytes, last_allocation_id;
    uint64_t hits, misses; /* pages that launches wanted, under pressure */
    uint64_t in_place_bytes;
    uint32_t most_overflow; /* the most live pages beyond the device's capacity at any launch */
    uint64_t allocations_made, allocations_reusing; /* the latter needed no new frame */
    uint64_t newly_backed_bytes;
    uint64_t tensor_bytes;
    uint64_t most_tensor_bytes; /* in the last few seconds */
    uint32_t most_backed;       /* in the last second */
    uint32_t crowded_at;        /* the last second in which it did not fit with room to spare */
};

struct space *space_create(struct space_setup setup);

/* Whether launches need their footprints taken: pages may have to move, or to be mapped. It
 * goes by the capacity that state_update_capacities last stored. */
bool space_under_pressure(const struct space *space);
/* The device frames that it holds, and the live bytes in them. */
uint64_t space_held_bytes(const struct space *space);
uint64_t space_live_bytes(const struct space *space);
/* Whether some of the job is on the host. */
static inline bool space_overflows(const struct space *space) {
    return space->pages.counts[PAGES_ON_HOST] > 0;
}

/* Whether the space has pinned no host memory, and is about to get back the device frames that the
 * framework's cache holds. */
static inline bool space_may_fit_after_drop(const struct space *space) {
    return space->awaits_drop && space->pages.frames.tiers[TIER_HOST].count == 0;
}

/* Idle host frames that its moves will need again. */
static inline uint32_t space_spare_frames(const struct space *space) {
    return space_overflows(space) ? SPARE_FRAMES : 0;
}

/* Reserves more addresses, with room for a block of the size. */
bool space_grow(struct space *space, uint64_t size_bytes);
struct allocation *space_sparse_at(const struct space *space, uint64_t address);
/* Pages in the range that have no frame. */
uint32_t space_unbacked(const struct space *space, uint64_t start, uint64_t end);

/* Makes the block a sparse allocation. An ordinary one is that, backed whole. */
struct allocation *space_add_allocation(struct space *space, struct block *block,
                                        uint64_t size_bytes);
/* Gives the range's pages frames. On failure, those that got one are left vacant. */
bool space_back(struct space *space, struct allocation *allocation, uint64_t start, uint64_t end);
void space_unback(struct space *space, uint64_t start, uint64_t end);
/* Marks the range's pages as never to leave the device, for as long as they have this allocation's
 * memory. False if there is no memory for the marks. */
bool space_lock_on_device(struct space *space, struct allocation *allocation, uint64_t start,
                          uint64_t end);
bool space_is_locked_on_device(const struct space *space, const struct allocation *allocation,
                               uint64_t start, uint64_t end);
/* Locks an allocation on the device while other processes share it, or unlocks it. */
void space_set_lent(struct space *space, struct allocation *allocation, bool is_lent);
/* The addresses pass to `owner` until the work queued so far is done. ANYBODY means that they were
 * never used. A sparse allocation must have nothing backed. */
void space_free(struct space *space, struct allocation *allocation, uint64_t owner);
/* Stops keeping orphaned pages for graphs. Call it when the framework would have emptied its cache
 * even without memshim. */
void space_forget_orphans(struct space *space);
/* Gives the arena the IN_GRACE addresses that no longer are. */
void space_open_graced(struct space *space);
/* Takes the frames from at most so many vacant pages, if no work can touch them. Those of `spared`,
 * which may be empty, keep theirs. Returns how many are left that work kept it from taking. */
uint32_t space_reclaim_vacant(struct space *space, uint32_t most, struct range spared);
/* Rule 1, before unbounded work. */
bool space_map_all(struct space *space);
/* Whether the processes that share the host limit leave room for `page_count` more pages. */
bool space_claim_room(struct space *space, uint64_t page_count);

#endif
