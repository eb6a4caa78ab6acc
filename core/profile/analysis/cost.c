/* What offload cost, and what it would at other sizes. */
#include "core/profile/analysis/findings.h"

#define BOUND_SHARE 0.2
#define SATURATED_SHARE 0.6

const char *const bottleneck_keys[] = {
    [BOUND_BY_LINK] = "link", [BOUND_BY_BURSTS] = "bursts", [BOUND_BY_NO_OVERLAP] = "no_overlap"};

/* What is over the limit at a peak goes out and comes back. Between the passes of one step the
 * optimizer's state can stay out. */
uint64_t findings_least_traffic(const struct findings *findings, const struct run *run,
                                uint64_t need_bytes, uint64_t limit_bytes) {
    uint64_t over_bytes = saturating_sub(need_bytes, limit_bytes);
    uint64_t more_passes = saturating_sub(run->profile->roles.passes_per_step, 1);
    uint64_t again_bytes = saturating_sub(over_bytes, findings->roles.bytes[ROLE_OPTIMIZER]);
    const struct census *census = &run->profile->roles.census;
    uint64_t frozen_bytes =
        roles_go_by_census(&run->profile->roles)
            ? saturating_sub(findings->roles.bytes[ROLE_PARAMETER], census->trained_bytes)
            : 0;
    /* Weights that are only read are not written back, so they cross once. */
    return findings->roles.kind == JOB_INFERENCE
               ? over_bytes
               : 2 * (over_bytes + more_passes * again_bytes) - MIN(over_bytes, frozen_bytes) -
                     more_passes * MIN(again_bytes, frozen_bytes);
}

bool findings_expected_traffic(const struct findings *findings, const struct run *run,
                               uint64_t need_bytes, uint64_t limit_bytes, uint64_t *bytes) {
    uint64_t own = findings_least_traffic(findings, run, findings->need_bytes, run->limit_bytes);
    if (own == 0 || findings->cost.traffic_bytes == 0) {
        return false;
    }
    *bytes = (uint64_t)((double)findings_least_traffic(findings, run, need_bytes, limit_bytes) /
                        (double)own * (double)findings->cost.traffic_bytes);
    return true;
}

void findings_add_cost(struct findings *findings) {
    struct offload_cost *cost = &findings->cost;
    const struct pager_statistics *totals = &findings->totals;
    uint64_t steps = findings->steps;
    const struct span_totals *spans = totals->spans;
    const uint64_t *moved = totals->moved_bytes;
    uint64_t copy_ns =
        spans[SPAN_COPY_TO_DEVICE].duration_ns + spans[SPAN_COPY_TO_HOST].duration_ns;
    cost->traffic_bytes =
        steps > 0 ? (moved[TIER_DEVICE] + moved[TIER_HOST] + totals->in_place_bytes) / steps : 0;
    const struct steady_step *steady = &findings->steady;
    cost->is_steady = steady->step_ns > 0;
    if (cost->is_steady) {
        cost->traffic_bytes = (uint64_t)(steady->moved_bytes + steady->in_place_bytes);
    }
    cost->is_timed = copy_ns > 0 && totals->span_ns > 0;
    if (!cost->is_timed) {
        return;
    }
    cost->link_bytes_per_ns =
        (double)(spans[SPAN_COPY_TO_DEVICE].bytes + spans[SPAN_COPY_TO_HOST].bytes) /
        (double)copy_ns;
    cost->stalled_ns =
        (double)(spans[SPAN_STALL].duration_ns + spans[SPAN_UNBOUNDED_STALL].duration_ns);
    cost->in_place_ns = MAX(totals->in_place_ns, 0);
    double copying_ns = (double)MAX(moved[TIER_DEVICE], moved[TIER_HOST]) / cost->link_bytes_per_ns;
    cost->lost_share = MIN((cost->stalled_ns + cost->in_place_ns) / (double)totals->span_ns, 1);
    cost->link_share = MIN((copying_ns + cost->in_place_ns) / (double)totals->span_ns, 1);
    cost->step_lost_share = cost->lost_share;
    cost->step_link_share = cost->link_share;
    cost->step_lost_ns = steps > 0 ? (cost->stalled_ns + cost->in_place_ns) / (double)steps : 0;
    if (cost->is_steady) {
        double in_place_ns = steady->in_place_ns;
        double ns_per_byte = copying_ns / (double)MAX(moved[TIER_DEVICE] + moved[TIER_HOST], 1);
        cost->step_lost_ns = MIN(steady->stalled_ns + in_place_ns, steady->mean_ns);
        cost->step_lost_share = cost->step_lost_ns / steady->mean_ns;
        cost->step_link_share =
            MIN((ns_per_byte * steady->moved_bytes + in_place_ns) / steady->mean_ns, 1);
    }
    double unbounded_ns = (double)spans[SPAN_UNBOUNDED_STALL].duration_ns;
    cost->bottleneck = cost->step_lost_share < BOUND_SHARE        ? BOUND_BY_NOTHING
                       : cost->step_link_share >= SATURATED_SHARE ? BOUND_BY_LINK
                       : 2 * unbounded_ns > cost->stalled_ns + cost->in_place_ns
                           ? BOUND_BY_NO_OVERLAP
                           : BOUND_BY_BURSTS;
}

/* With no copy timed there is no rate at which to charge what is used in place. */
double findings_steady_speed(const struct findings *findings) {
    const struct offload_cost *cost = &findings->cost;
    bool is_free = findings->totals.host.peak_bytes == 0;
    return cost->is_steady && (cost->is_timed || is_free) ? 1 - cost->step_lost_share : 0;
}
