#include "core/profile/analysis/run.h"

struct pager_statistics run_totals(const struct run *run) {
    struct pager_statistics totals = pager_statistics(run->pager);
    if (!totals.has_managed) {
        totals.peak_device_bytes = run->allocated.peak_bytes;
    }
    return totals;
}

struct meters run_meters(const struct run *run) {
    struct pager_meters paged = pager_meters(run->pager);
    struct meters meters = {.stalled_ns = paged.stalled_ns, .pinned_bytes = paged.pinned_bytes};
    for (enum tier tier = 0; tier < TIERS; tier++) {
        meters.live_bytes[tier] = paged.live_bytes[tier];
        meters.moved_bytes[tier] = paged.moved_bytes[tier];
    }
    meters.live_bytes[TIER_DEVICE] += run->unmanaged.used_bytes;
    return meters;
}

uint64_t run_traffic_bytes(const struct run *run) {
    struct pager_meters meters = pager_meters(run->pager);
    return meters.moved_bytes[TIER_DEVICE] + meters.moved_bytes[TIER_HOST] + meters.in_place_bytes;
}

/* Performance is the share of the step in which the GPU was not waiting for pages. */
void run_end_step(struct run *run) {
    struct pager_meters meters = pager_meters(run->pager);
    if (!run->program_feeds_compute && run->fed_rule != run->profile->step_rule) {
        compute_start(&run->compute, run->compute.settings);
    }
    if (!run->program_feeds_compute && run->limit_bytes > 0) {
        double lost = (double)(meters.stalled_ns - run->fed_stalled_ns) /
                      (double)MAX(meters.span_ns - run->fed_span_ns, 1);
        compute_add_step(&run->compute,
                         (double)run->profile->step_peak_bytes / (double)run->limit_bytes,
                         1 - MIN(lost, 1));
    }
    run->fed_rule = run->profile->step_rule;
    run->fed_steps = run->profile->steps_ended;
    run->fed_stalled_ns = meters.stalled_ns;
    run->fed_span_ns = meters.span_ns;
    run->profile->step_peak_bytes = run->profile->buffers.now.buffer_bytes;
}

void run_note_shortage(struct run *run, enum budget_spent spent, uint64_t asked_bytes) {
    struct shortage *shortage = &run->shortage;
    run->out_of_memory_errors++;
    run->profile->buffers.moments[MOMENT_OUT_OF_MEMORY] = profile_now(run->profile);
    *shortage = (struct shortage){.spent = spent, .asked_bytes = asked_bytes};
    shortage->holder_count =
        sites_rank(&run->profile->sites, BY_LIVE_BYTES, 0, shortage->holders, SHORTAGE_HOLDERS);
    for (size_t i = 0; i < shortage->holder_count; i++) {
        shortage->held_bytes[i] = shortage->holders[i]->live_bytes;
    }
}
