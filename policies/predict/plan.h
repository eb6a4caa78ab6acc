/* Decides what to move now, by setting the cover's copies against the time that there is for them.
 *
 * Each direction of PCIe is asked when it would finish the copies that each slot needs, if it
 * started now and never paused. If that is after the slot is due, the direction is *late*, and the
 * slot by which it is latest is its *deadline*. A late direction is kept busy, with other pages
 * than the cover's if those are not idle yet. A direction that has time gives way to one that is
 * late. */
#ifndef MEMSHIM_POLICIES_PREDICT_PLAN_H
#define MEMSHIM_POLICIES_PREDICT_PLAN_H

#include "policies/predict/cover.h"

/* Why pages leave that the cover did not choose. */
enum purpose {
    FOR_ROOM,    /* the coming launches need the frames before the chosen pages will be idle */
    FOR_FETCHES, /* late fetches need frames to start early */
    PURPOSES,
};

/* The counts are of moves that may start before the next plan, and each move counts them down. */
struct plan {
    int32_t fetches; /* of the pages that are due first */
    int32_t evictions;
    int32_t
        overflowing; /* of those, the ones that the peak needs; the rest make room for fetches */
    struct victims chosen[IDLE_KINDS];
    struct victims others[PURPOSES];
    /* A page that is due in this slot or later will not stay on the device until then. */
    uint32_t leaving_due;
    bool prefers_in_place; /* to fetching such a page for one use */

    /* While it works: the time for which the GPU computes before each slot. */
    float compute_before_ns[OUTLINE_SLOTS + 1];
};

void plan_make(struct plan *plan, const struct cover *cover, const struct situation *situation,
               const struct policy_view *view);

#endif
