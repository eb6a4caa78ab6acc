/* The definition of struct pager, which is opaque outside core/pager. It holds what all devices
 * share, such as the timeline of work and the host budget, and one space (space.h) for each managed
 * device. */
#ifndef MEMSHIM_CORE_PAGER_STATE_STATE_H
#define MEMSHIM_CORE_PAGER_STATE_STATE_H

#include "core/pager/state/space.h"

struct pager {
    struct pager_setup setup;
    struct listeners listeners;
    struct timeline timeline;
    struct space *spaces[MAX_DEVICES]; /* indexed by device; NULL if the device is not managed */
    int device_end;                    /* one more than the highest device that has a space */
    struct budget device_budgets[MAX_DEVICES];
    /* The part of each device budget that the program got directly from the driver. */
    uint64_t charged_bytes[MAX_DEVICES];
    struct budget host_budget;
    struct thread_state *threads;
    unsigned context_waits; /* threads that are synchronising a whole context */
    bool has_stopped_moves;
    /* Counters that give each footprint scan, each tracker and each pager_check its own number. */
    uint64_t scan_id, last_tracker_id, checks;
    /* This rank's equal share of host memory; 0 if there are no other ranks. */
    uint64_t host_part_bytes;
    uint64_t stuck_seq; /* the oldest unfinished work when a deadline last passed */
    uint64_t deadlines_passed;
    uint64_t pressured_launches, unbounded_launches;
    uint32_t host_delay_s;  /* how long unused host frames are kept after a free; 0 at first */
    uint32_t bounded_for_s; /* seconds since unbounded or unscanned work was last submitted */
    uint64_t decayed_seq;   /* the latest such work, as of the last pager_decay_unlocking */
    struct trim_log trims;
};

#define FOR_EACH_SPACE(item, pager)                                          \
    for (struct space *const *item##_slot = (pager)->spaces, *item = NULL;   \
         item##_slot < (pager)->spaces + (pager)->device_end; item##_slot++) \
        if (((item) = *item##_slot) != NULL)

/* Stores in each space how many pages its device can hold now. The limit changes as the job runs,
 * so call this before asking whether a space is under pressure. */
void state_update_capacities(struct pager *pager);
/* Suspends or resumes moves. Suspending gives up the moves in flight and maps every page, and pages
 * then stay where they are. Moves do not resume after state_stop_moves. */
void state_suspend_moves(struct pager *pager, bool is_suspended);
/* Suspends moves for the rest of the run. Returns false if that had already been done. */
bool state_stop_moves(struct pager *pager);

/* Returns the space whose address ranges hold the address, or NULL. */
static inline struct space *space_at(const struct pager *pager, uint64_t address) {
    FOR_EACH_SPACE (space, pager) {
        if (pages_contain(&space->pages, address)) {
            return space;
        }
    }
    return NULL;
}

/* Returns the allocation that has an extent at the address, or NULL. */
static inline struct allocation *allocation_at(const struct pager *pager, uint64_t address) {
    const struct space *space = space_at(pager, address);
    const struct extent *extent = space != NULL ? extents_find(&space->extents, address) : NULL;
    return extent != NULL ? extent->allocation : NULL;
}

/* Returns whether ranks share the host and `size_bytes` is more than this rank's equal share. */
static inline bool is_beyond_host_part(const struct pager *pager, uint64_t size_bytes) {
    return pager->host_part_bytes != 0 && size_bytes > pager->host_part_bytes;
}

static inline bool any_space_under_pressure(const struct pager *pager) {
    FOR_EACH_SPACE (space, pager) {
        if (space_under_pressure(space)) {
            return true;
        }
    }
    return false;
}

#endif
