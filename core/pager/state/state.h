/* What the pager keeps for all devices. */
#ifndef MEMSHIM_CORE_PAGER_STATE_STATE_H
#define MEMSHIM_CORE_PAGER_STATE_STATE_H

#include "core/pager/state/space.h"

struct pager {
    struct pager_setup setup;
    struct listeners listeners;
    struct timeline timeline;
    struct space *spaces[MAX_DEVICES]; /* by device */
    int device_end;                    /* past the last device with a space */
    struct budget device_budgets[MAX_DEVICES];
    uint64_t charged_bytes[MAX_DEVICES]; /* the part of each that is not in frames */
    struct budget host_budget;
    struct thread_state *threads;
    unsigned context_waits;
    bool has_stopped_moves;
    uint64_t scan_id, last_tracker_id, checks;
    uint64_t host_part_bytes; /* 0 unless other ranks share the host */
    uint64_t stuck_seq;       /* work that already outlasted a deadline */
    uint64_t deadlines_passed;
    uint64_t pressured_launches, unbounded_launches;
    uint32_t host_delay_s;  /* how long idle host frames are kept; at first, not at all */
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
/* While moves are suspended, every page stays where it is, and mapped. */
void state_suspend_moves(struct pager *pager, bool is_suspended);
/* Suspends moves for the rest of the run. Returns false if that had already been done. */
bool state_stop_moves(struct pager *pager);

static inline struct space *space_at(const struct pager *pager, uint64_t address) {
    FOR_EACH_SPACE (space, pager) {
        if (pages_contain(&space->pages, address)) {
            return space;
        }
    }
    return NULL;
}

static inline struct allocation *allocation_at(const struct pager *pager, uint64_t address) {
    const struct space *space = space_at(pager, address);
    const struct extent *extent = space != NULL ? extents_find(&space->extents, address) : NULL;
    return extent != NULL ? extent->allocation : NULL;
}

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
