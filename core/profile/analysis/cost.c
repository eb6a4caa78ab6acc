/* The part of findings.h that works out how much time and PCIe traffic offload cost, and how much
 * traffic there would be with another peak or limit. */
#include "core/profile/analysis/findings.h"
#include "policies/table.h"

/* A job that loses at least this share of a step is reported as bound by PCIe. */
#define BOUND_SHARE 0.2
/* PCIe counts as saturated if it is busy for at least this share of a step. */
#define SATURATED_SHARE 0.6
/* The lost share is capped below 1. Losses on several streams can add up to more than the elapsed
 * time, and a speed of 0 would mean "not known". */
#define MOST_LOST_SHARE 0.995

const char *const bottleneck_keys[] = {
    [BOUND_BY_LINK] = "link", [BOUND_BY_BURSTS] = "bursts", [BOUND_BY_NO_OVERLAP] = "no_overlap"};

/* The bytes over the limit at a peak must be evicted and fetched again. With gradient accumulation
 * this repeats for each further pass, except that the optimizer's state can stay on the host. */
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
    /* Weights that are only read need no copy back to the host, so they cross PCIe once. */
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

/* Returns why the cost of in-place use cannot be known, or NULL if it can. */
static const char *why_unknown(const struct pager_statistics *totals, const struct run *run) {
    if (totals->host.peak_bytes == 0) {
        return NULL;
    }
    if (run->options->policy == POLICY_SPILL) {
        return "Under the spill policy memshim does not read the arguments of launches, so it "
               "cannot know which host pages they use or how much time that costs.";
    }
    return totals->has_arenas && !run->profile->has_tensors
               ? "The program keeps many buffers in one allocation and sends no tensor events, so "
                 "memshim cannot know which host pages its kernels use or how much time that costs."
               : NULL;
}

/* Works out the GPU time that offload cost, in the whole run and in one step. */
static void find_losses(struct findings *findings) {
    struct offload_cost *cost = &findings->cost;
    const struct pager_statistics *totals = &findings->totals;
    const struct steady_step *steady = &findings->steady;
    cost->stalled_ns = (double)(totals->spans[SPAN_STALL].duration_ns +
                                totals->spans[SPAN_UNBOUNDED_STALL].duration_ns);
    cost->in_place_ns = MAX(totals->in_place_ns, 0);
    double lost_ns = cost->stalled_ns + cost->in_place_ns;
    cost->lost_share = MIN(lost_ns / (double)MAX(totals->span_ns, 1), 1);
    if (cost->is_steady) {
        double digest_ns = steady->digested_bytes * totals->digest_ns_per_byte;
        cost->step_lost_share =
            MIN((steady->stalled_ns + steady->in_place_ns + digest_ns) / steady->mean_ns,
                MOST_LOST_SHARE);
        cost->step_lost_ns = cost->step_lost_share * steady->step_ns;
    } else {
        cost->step_lost_share = cost->lost_share;
        cost->step_lost_ns = findings->steps > 0 ? lost_ns / (double)findings->steps : 0;
    }
}

/* Works out how busy PCIe was, and whether that explains the lost time. */
static void find_bottleneck(struct findings *findings) {
    struct offload_cost *cost = &findings->cost;
    const struct pager_statistics *totals = &findings->totals;
    const struct steady_step *steady = &findings->steady;
    const uint64_t *moved = totals->moved_bytes;
    double copying_ns = (double)MAX(moved[TIER_DEVICE], moved[TIER_HOST]) / cost->link_bytes_per_ns;
    double ns_per_byte = copying_ns / (double)MAX(moved[TIER_DEVICE] + moved[TIER_HOST], 1);
    cost->link_share = MIN((copying_ns + cost->in_place_ns) / (double)totals->span_ns, 1);
    cost->step_link_share =
        cost->is_steady
            ? MIN((ns_per_byte * steady->moved_bytes + steady->in_place_ns) / steady->mean_ns, 1)
            : cost->link_share;
    double unbounded_ns = (double)totals->spans[SPAN_UNBOUNDED_STALL].duration_ns;
    cost->bottleneck = cost->step_lost_share < BOUND_SHARE        ? BOUND_BY_NOTHING
                       : cost->step_link_share >= SATURATED_SHARE ? BOUND_BY_LINK
                       : 2 * unbounded_ns > cost->stalled_ns + cost->in_place_ns
                           ? BOUND_BY_NO_OVERLAP
                           : BOUND_BY_BURSTS;
}

void findings_add_cost(struct findings *findings, const struct run *run) {
    struct offload_cost *cost = &findings->cost;
    const struct pager_statistics *totals = &findings->totals;
    const struct steady_step *steady = &findings->steady;
    const uint64_t *moved = totals->moved_bytes;
    uint64_t traffic_bytes = moved[TIER_DEVICE] + moved[TIER_HOST] + totals->in_place_bytes;
    cost->is_steady = steady->step_ns > 0;
    cost->traffic_bytes = cost->is_steady ? (uint64_t)(steady->moved_bytes + steady->in_place_bytes)
                          : findings->steps > 0 ? traffic_bytes / findings->steps
                                                : 0;
    cost->why_unknown = why_unknown(totals, run);
    if (cost->why_unknown != NULL) {
        return;
    }
    find_losses(findings);
    const struct span_totals *in = &totals->spans[SPAN_COPY_TO_DEVICE];
    const struct span_totals *out = &totals->spans[SPAN_COPY_TO_HOST];
    cost->is_timed = in->duration_ns + out->duration_ns > 0 && totals->span_ns > 0;
    if (cost->is_timed) {
        cost->link_bytes_per_ns =
            (double)(in->bytes + out->bytes) / (double)(in->duration_ns + out->duration_ns);
        find_bottleneck(findings);
    }
}

double findings_steady_speed(const struct findings *findings) {
    const struct offload_cost *cost = &findings->cost;
    return cost->is_steady && cost->why_unknown == NULL ? 1 - cost->step_lost_share : 0;
}

double findings_run_speed(const struct findings *findings) {
    const struct offload_cost *cost = &findings->cost;
    const struct pager_statistics *totals = &findings->totals;
    double run_ns = (double)totals->run_ns;
    double lost_ns = cost->stalled_ns + cost->in_place_ns +
                     (double)totals->digested_bytes * totals->digest_ns_per_byte +
                     (double)totals->spans[SPAN_PINNING].duration_ns;
    return run_ns > 0 && cost->why_unknown == NULL ? 1 - MIN(lost_ns / run_ns, MOST_LOST_SHARE) : 0;
}
