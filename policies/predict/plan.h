/* Decides how many evictions and fetches the `predict` policy starts now. The cover (cover.h) says
 * which copies each coming slot needs, and the plan compares the time that those copies take with
 * the time that is left for them.
 *
 * For each direction of PCIe and each slot, the planner computes when the copies that the slot
 * needs would finish if they started now and never paused. That time minus the start of the slot is
 * the *lateness*, and a direction is *late* if its lateness is positive for some slot. The slot
 * with the greatest lateness is the direction's *deadline*.
 *
 * A late direction is kept busy. If the pages that the cover would evict have not reached their
 * gaps yet, other pages are evicted instead. Copies in the two directions slow each other down, so
 * a direction with time to spare holds its copies back while the other direction is late. */
#ifndef MEMSHIM_POLICIES_PREDICT_PLAN_H
#define MEMSHIM_POLICIES_PREDICT_PLAN_H

#include "policies/predict/cover.h"

/* The reasons to evict pages that the cover did not choose. */
enum purpose {
    FOR_ROOM,    /* the coming launches need frames before the cover's pages can be evicted */
    FOR_FETCHES, /* fetches are late, and need frames in order to start early */
    PURPOSES,
};

/* The counts are allowances: how many moves may start before the next plan is made.
 * schedule_count_move decrements them as moves begin. */
struct plan {
    int32_t fetches;   /* the host pages that are due first are fetched */
    int32_t evictions; /* the limit on all the evictions in `chosen` and `others` together */
    /* How many more pages must be evicted for the step's peak to fit on the device. Any further
     * eviction only works ahead or makes room for a fetch. */
    int32_t overflowing;
    struct victims chosen[GAP_KINDS]; /* evictions that the cover chose, by kind of gap */
    struct victims others[PURPOSES];  /* evictions outside the cover, by purpose */
    /* A device page that is due in this slot or later is expected to be evicted before its next
     * use. */
    uint32_t leaving_due;
    /* Whether to access a host page in place, instead of fetching it, if the page would be evicted
     * again after a single use. */
    bool prefers_in_place;

    /* Scratch space for plan_make: the GPU's compute time from now to the start of each slot. */
    float compute_before_ns[OUTLINE_SLOTS + 1];
};

/* Computes the plan. `cover` must be the result of cover_choose for the same situation. */
void plan_make(struct plan *plan, const struct cover *cover, const struct situation *situation,
               const struct policy_view *view);

#endif
