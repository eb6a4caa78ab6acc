#include "policies/predict/plan.h"

#include <float.h>

/* The greatest lateness of one direction, and the slot that has this lateness. */
struct lateness {
    float ns; /* negative if there is time to spare */
    uint32_t deadline;
};

/* The timing of the copies in one direction of PCIe. */
struct direction {
    struct lateness expected; /* at the measured rates */
    struct lateness feared;   /* a pessimistic estimate, with COPY_MARGIN and HEAD_START_PAIRS */
    float stall_ns;           /* how long the GPU waits for these copies, in the slots so far */
};

struct planner {
    struct plan *plan;
    const struct cover *cover;
    const struct situation *situation;
    const struct policy_view *view;
    struct page_costs costs;
    /* A steady flow of pages needs frames for one full queue of fetches and one full queue of
     * evictions. `pair_pages` is the number of pages in that pair of queues, and `pair_ns` is the
     * time to fetch so many pages. The planner uses both as its units of tolerance. */
    int32_t pair_pages;
    float pair_ns;
    /* Fetches are `in`, and evictions are `out`. */
    struct direction in, out;
    float worst_out_ns; /* the evictions' greatest expected lateness over all planned slots */
    uint32_t near;      /* the last slot that starts within `pair_ns` from now */
};

/* Returns the costs, raised where remaps are slower than copies. Each move needs a remap, and one
 * thread makes all remaps. So a page costs at least one remap, or two while both directions are
 * busy. Until anything has been timed, a remap is assumed to cost 1 ns, which makes copies too
 * quick to affect the plan. */
static struct page_costs costs_with_remaps(struct page_costs costs) {
    float least_ns = MAX(costs.remap_ns, 1);
    costs.fetch_ns = MAX(costs.fetch_ns, least_ns);
    costs.evict_ns = MAX(costs.evict_ns, least_ns);
    costs.duplex_fetch_ns = MAX(costs.duplex_fetch_ns, 2 * least_ns);
    costs.duplex_evict_ns = MAX(costs.duplex_evict_ns, 2 * least_ns);
    return costs;
}

/* Returns how long it takes to copy `pages` pages in one direction, if the other direction is busy
 * for the first `other_ns`. A page takes `duplex_ns` while the other direction is busy, and
 * `alone_ns` afterward. */
static float copies_ns(int32_t pages, float alone_ns, float duplex_ns, float other_ns) {
    float both_ns = MIN((float)pages * duplex_ns, other_ns);
    return (float)pages * alone_ns + both_ns * (1 - alone_ns / duplex_ns);
}

static float fetches_ns(const struct page_costs *costs, int32_t fetches, int32_t evictions) {
    return copies_ns(fetches, costs->fetch_ns, costs->duplex_fetch_ns,
                     (float)evictions * costs->duplex_evict_ns);
}

static float evictions_ns(const struct page_costs *costs, int32_t fetches, int32_t evictions) {
    return copies_ns(evictions, costs->evict_ns, costs->duplex_evict_ns,
                     (float)fetches * costs->duplex_fetch_ns);
}

/* Returns how many whole pages can be copied in `ns`, clamped so that the result is not negative
 * and sums of results cannot overflow. */
static int32_t pages_in(float ns, float page_ns) {
    return (int32_t)MIN(MAX(ns / page_ns, 0), (float)(INT32_MAX / 4));
}

static void keep_latest(struct lateness *lateness, float ns, uint32_t slot) {
    if (ns > lateness->ns) {
        *lateness = (struct lateness){ns, slot};
    }
}

/* Updates the direction's lateness for a slot whose copies take `copy_ns`, and which starts
 * `time_ns` from now. */
static void see_deadline(const struct planner *planner, struct direction *direction, uint32_t slot,
                         float copy_ns, float time_ns) {
    keep_latest(&direction->expected, copy_ns - time_ns, slot);
    keep_latest(&direction->feared,
                copy_ns * COPY_MARGIN + HEAD_START_PAIRS * planner->pair_ns - time_ns, slot);
}

/* Finds each direction's lateness and deadline, and fills in `near`, `worst_out_ns` and
 * `compute_before_ns`. The time that a direction has before a slot is the GPU's compute time plus
 * the time for which the other direction stalls the GPU.
 *
 * Copying now does not help a slot if the direction will have to pause before that slot anyway, so
 * the search ignores such slots:
 *
 * - For evictions, the search ends once the slots that need the cover's `chosen` pages have passed
 *   and the lateness has fallen clearly below its maximum.
 * - Fetches that have caught up while the device is full can get further ahead only if more pages
 *   are evicted. So their search ends at the slot in which the first such evicted page would be
 *   due. */
static void find_deadlines(struct planner *planner) {
    const struct situation *situation = planner->situation;
    struct direction *in = &planner->in;
    struct direction *out = &planner->out;
    float *before_ns = planner->plan->compute_before_ns;
    uint32_t last_in = NO_SLOT;
    bool is_out_followed = true;
    before_ns[situation->first] = 0;
    for (uint32_t slot = situation->first; slot < situation->end; slot++) {
        const struct covered_slot *covered = &planner->cover->slots[slot];
        float in_ns = fetches_ns(&planner->costs, covered->fetches, covered->evictions);
        float out_ns = evictions_ns(&planner->costs, covered->fetches, covered->evictions);
        if (before_ns[slot] + MAX(in->stall_ns, out->stall_ns) <= planner->pair_ns) {
            planner->near = slot;
        }

        float time_ns = before_ns[slot] + out->stall_ns;
        if (covered->spare <= 0 && in_ns - time_ns < MAX(in->expected.ns, 0) - planner->pair_ns) {
            last_in = MIN(last_in, MAX(covered->next_victim, slot));
        }
        if (covered->fetches > 0 && slot <= last_in) {
            see_deadline(planner, in, slot, in_ns, time_ns);
        }
        in->stall_ns = MAX(in->stall_ns, in_ns - before_ns[slot]);

        time_ns = before_ns[slot] + in->stall_ns;
        is_out_followed &=
            slot <= planner->cover->last_choice ||
            out_ns - time_ns >= out->expected.ns - CAUGHT_UP_PAIRS * planner->pair_ns;
        if (covered->evictions > 0 && is_out_followed) {
            see_deadline(planner, out, slot, out_ns, time_ns);
        }
        planner->worst_out_ns =
            MAX(planner->worst_out_ns, covered->evictions > 0 ? out_ns - time_ns : -FLT_MAX);
        out->stall_ns = MAX(out->stall_ns, out_ns - before_ns[slot]);

        const struct slot *outlined = &situation->outline->slots[slot];
        float share = slot == situation->first ? situation->first_share : 1;
        before_ns[slot + 1] = before_ns[slot] + share * (outlined[1].start_ns - outlined->start_ns);
    }
}

/* Returns how many evictions could finish before the slot starts, in addition to the cover's
 * evictions. The result is negative if there is too little time even for the cover's evictions. */
static float spare_evictions(const struct planner *planner, uint32_t slot) {
    const struct covered_slot *covered = &planner->cover->slots[slot];
    float out_ns = evictions_ns(&planner->costs, covered->fetches, covered->evictions);
    return (planner->plan->compute_before_ns[slot] - COPY_MARGIN * out_ns) /
           planner->costs.evict_ns;
}

/* Returns how many fetches could start now without causing an eviction. Each fetched page must be
 * able to keep its frame until it is due, without using the frames that SLACK_DIVISOR keeps
 * free. */
static int32_t count_free_fetches(const struct planner *planner) {
    const struct covered_slot *slots = planner->cover->slots;
    int32_t slack = (int32_t)(planner->view->capacity / SLACK_DIVISOR);
    int32_t count = slots[planner->situation->end - 1].due;
    for (uint32_t slot = planner->situation->first; slot < planner->situation->end; slot++) {
        count = MIN(count, slots[slot].due + MAX(slots[slot].room - slack, 0));
    }
    return count;
}

/* Returns how many fetches should start now to remove the pessimistic (`feared`) lateness, as far
 * as every slot has frames for the pages that arrive early.
 *
 * The frames may come from evictions outside the cover, if there is time for those evictions and
 * they add no fetch before the deadline. An eviction adds no such fetch if the evicted page is due
 * after the deadline, or if the cover would evict the page later anyway. */
static int32_t count_late_fetches(const struct planner *planner) {
    struct lateness feared = planner->in.feared;
    int32_t count = pages_in(feared.ns + planner->costs.fetch_ns, planner->costs.fetch_ns);
    uint32_t leaving_due = NO_SLOT;
    for (uint32_t slot = planner->situation->end; slot-- > planner->situation->first;) {
        const struct covered_slot *covered = &planner->cover->slots[slot];
        int32_t frames = pages_in(spare_evictions(planner, slot), 1) +
                         (slot <= planner->near ? planner->pair_pages : 0);
        if (covered->next_victim <= feared.deadline && covered->next_victim < leaving_due) {
            frames = MIN(frames, covered->spare);
        }
        count = MIN(count, covered->due + MAX(MAX(frames, covered->room), 0));
        leaving_due = MIN(leaving_due, covered->last_victim);
    }
    return count;
}

/* Returns how many pages must be evicted so that the slots up to `near` have enough frames, if
 * `fetches` pages are fetched now. */
static int32_t count_missing_frames(const struct planner *planner, int32_t fetches) {
    int32_t count = 0;
    for (uint32_t slot = planner->situation->first; slot <= planner->near; slot++) {
        const struct covered_slot *covered = &planner->cover->slots[slot];
        count = MAX(count, MAX(fetches - covered->due, 0) - covered->room);
    }
    return count;
}

/* Returns how many evictions should start now to make room for early fetches. To meet their
 * deadline, fetches may have to bring pages in some slots before the pages are due, and those pages
 * need frames in the meantime.
 *
 * The loop runs backward from the deadline. `ahead` is the number of pages that must have arrived
 * early when a slot starts, and `possible` is the number that PCIe could deliver early by then. */
static int32_t count_late_for_fetches(const struct planner *planner) {
    const float *before_ns = planner->plan->compute_before_ns;
    float ahead = 0;
    float most = 0;
    for (uint32_t slot = planner->in.expected.deadline; slot-- > planner->situation->first;) {
        const struct covered_slot *covered = &planner->cover->slots[slot];
        float in_slot = (before_ns[slot + 1] - before_ns[slot]) / planner->costs.fetch_ns;
        ahead = MAX(ahead + (float)(covered[1].fetches - covered->fetches) - in_slot, 0);
        float possible = before_ns[slot] / planner->costs.fetch_ns - (float)covered->fetches;
        float frames = MIN(ahead, possible) - (float)covered->spare;
        if (frames > 0 && covered->next_victim > planner->in.feared.deadline) {
            most = MAX(most, COPY_MARGIN * frames + (float)planner->pair_pages -
                                 spare_evictions(planner, slot));
        }
    }
    return pages_in(most, 1);
}

/* Sets how many evictions may start, and which pages they may take. A page outside the cover must
 * be due after the deadline that its eviction serves. Otherwise the page would have to be fetched
 * again before that deadline. */
static void plan_evictions(const struct planner *planner, int32_t near_fetches,
                           int32_t late_fetches) {
    struct plan *plan = planner->plan;
    const struct cover *cover = planner->cover;
    const struct policy_view *view = planner->view;
    struct lateness feared = planner->out.feared;
    uint32_t after = feared.ns > 0 ? MAX(planner->near, feared.deadline) : planner->near;
    int32_t batch = 2 * planner->pair_pages;
    int32_t for_fetches = feared.ns > 0 ? 0 : count_late_for_fetches(planner);
    int32_t missing = count_missing_frames(planner, MIN(late_fetches, batch));
    memcpy(plan->chosen, cover->chosen, sizeof plan->chosen);
    plan->others[FOR_ROOM] =
        (struct victims){MAX(count_missing_frames(planner, near_fetches),
                             MIN(pages_in(feared.ns, planner->costs.evict_ns), batch)),
                         after + 1};
    plan->others[FOR_FETCHES] = (struct victims){MAX(missing, MIN(for_fetches, batch)),
                                                 MAX(after, planner->in.feared.deadline) + 1};

    /* Limit the pages on the host to about the peak overflow, since each needs pinned memory. */
    float overflow = (float)MAX(cover->most_live, view->live_pages) - (float)view->capacity;
    float margin = feared.ns > 0 || for_fetches > 0 ? PINNING_MARGIN : 1;
    plan->evictions = (int32_t)(overflow * margin) + batch - cover->on_host;
    plan->overflowing = (int32_t)overflow - cover->on_host;
    /* If fetches are late and evictions are not, evict only for the frames that the fetches
     * lack. */
    bool has_time = planner->out.expected.ns + planner->pair_ns <= 0 && for_fetches == 0;
    if (has_time && planner->in.expected.ns > 0 && plan->fetches > 0) {
        plan->evictions = MIN(plan->evictions, missing);
    }
}

/* Returns the plan's `leaving_due`, which is the earliest due slot among the pages that the cover
 * evicts. If the device is full, the page that a fetch would evict now also counts. A page that is
 * due no sooner than these pages would be evicted too. */
static uint32_t find_leaving_due(const struct cover *cover, const struct situation *situation) {
    const struct covered_slot *now = &cover->slots[situation->first];
    uint32_t due = now->room <= 0 && now->next_victim != 0 ? now->next_victim : NO_SLOT;
    for (uint32_t slot = situation->first; slot < situation->end; slot++) {
        due = MIN(due, cover->slots[slot].last_victim);
    }
    return due;
}

/* Returns whether to access a host page in place if the page would be evicted again after a single
 * use. A fetch that is on time costs nothing, so access in place can win only while fetches are
 * late. Moving the page takes a fetch and an eviction, which overlap with each other and with
 * compute, whereas access in place adds to the compute time. Access in place wins in two cases:
 *
 * - The page's time in place, plus its share of the compute time, is no longer than the slower of
 *   the two copies.
 * - Evictions are late by at least as many pages as must be fetched by the deadline, and other
 *   pages are waiting to be evicted. Access in place then helps because it saves an eviction. */
static bool prefers_in_place(const struct planner *planner) {
    const struct page_costs *costs = &planner->costs;
    struct lateness in = planner->in.expected;
    float out_ns = planner->worst_out_ns;
    if (in.ns <= 0) {
        return false;
    }
    float fetches = (float)planner->cover->slots[in.deadline].fetches;
    float compute_ns = planner->plan->compute_before_ns[in.deadline] / fetches;
    float round_trip_ns = MAX(fetches_ns(costs, 1, 1), evictions_ns(costs, 1, 1));
    bool has_backlog =
        planner->cover->chosen[GAP_DIRTY].count >= BACKLOG_PAIRS * planner->pair_pages;
    return costs->in_place_ns + compute_ns <= round_trip_ns ||
           (has_backlog && out_ns > planner->pair_ns && out_ns >= fetches * costs->evict_ns);
}

void plan_make(struct plan *plan, const struct cover *cover, const struct situation *situation,
               const struct policy_view *view) {
    struct lateness never = {-FLT_MAX, situation->first};
    struct planner planner = {.plan = plan,
                              .cover = cover,
                              .situation = situation,
                              .view = view,
                              .costs = costs_with_remaps(view->costs),
                              .pair_pages = 2 * (int32_t)view->queue_pages,
                              .in = {never, never, 0},
                              .out = {never, never, 0},
                              .worst_out_ns = -FLT_MAX};
    planner.pair_ns = (float)planner.pair_pages * planner.costs.fetch_ns;
    find_deadlines(&planner);

    /* There are three reasons to fetch: pages are due very soon, fetches risk being late, or frames
     * are free. Free frames are no reason while evictions are late, since the fetches would slow
     * the evictions down. */
    int32_t near_fetches = MIN(cover->slots[planner.near].due, planner.pair_pages);
    int32_t late_fetches = count_late_fetches(&planner);
    late_fetches = MAX(late_fetches, near_fetches);
    int32_t free_fetches =
        planner.out.expected.ns > planner.pair_ns ? 0 : count_free_fetches(&planner);
    plan->fetches = MAX(late_fetches, free_fetches);
    plan->leaving_due = find_leaving_due(cover, situation);
    plan->prefers_in_place = prefers_in_place(&planner);
    plan_evictions(&planner, near_fetches, late_fetches);
}
