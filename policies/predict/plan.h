/* Decides what to move now, by comparing the time that the cover's copies take with the time that
 * is left for them.
 *
 * For each direction of PCIe, it works out when the copies that each slot needs would finish if
 * they started now and never paused. If that is after the slot starts, the direction is *late*. The
 * slot with the greatest lateness is the direction's *deadline*. A late direction is kept busy,
 * with other pages than the cover's if those are not idle yet. A direction that has time to spare
 * gives way to one that is late. */
#ifndef MEMSHIM_POLICIES_PREDICT_PLAN_H
#define MEMSHIM_POLICIES_PREDICT_PLAN_H

#include "policies/predict/cover.h"

/* The reasons to evict pages that the cover did not choose. */
enum purpose {
    FOR_ROOM,    /* the coming launches need the frames before the chosen pages will be idle */
    FOR_FETCHES, /* late fetches need frames to start early */
    PURPOSES,
};

/* The counts are of moves that may start before the next plan, and each move counts them down. */
struct plan {
    int32_t fetches; /* of the pages that are due first */
    int32_t evictions;
    /* How many more pages must leave for the peak to fit. Any evictions beyond these only get ahead
     * of need or make room for fetches. */
    int32_t overflowing;
    struct victims chosen[IDLE_KINDS];
    struct victims others[PURPOSES];
    /* A page that is due in this slot or later will not stay on the device until then. */
    uint32_t leaving_due;
    bool prefers_in_place; /* whether to use such a page in place, for a single use */

    /* Scratch space for plan_make: the GPU's compute time from now to the start of each slot. */
    float compute_before_ns[OUTLINE_SLOTS + 1];
};

void plan_make(struct plan *plan, const struct cover *cover, const struct situation *situation,
               const struct policy_view *view);

#endif
