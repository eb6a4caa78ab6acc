#include "core/profile/analysis/run.h"

#include <utlist.h>

static uint64_t span_ns(const struct space *space) {
    return space->migrator.stopwatch.last_ns - space->migrator.stopwatch.first_ns;
}

static void add_moves(struct totals *totals, const struct space *space) {
    for (enum tier tier = 0; tier < TIERS; tier++) {
        totals->moved_bytes[tier] += space->migrator.toward[tier].moved_bytes;
    }
    for (enum span_kind kind = 0; kind < SPAN_KINDS; kind++) {
        const struct span_totals *spans = &space->migrator.stopwatch.totals[kind];
        totals->spans[kind].count += spans->count;
        totals->spans[kind].bytes += spans->bytes;
        totals->spans[kind].duration_ns += spans->duration_ns;
    }
    totals->span_ns += span_ns(space);
    totals->skipped_bytes += space->migrator.skipped_bytes;
    totals->in_place_bytes += space->in_place_bytes;
    totals->remaps += space->pages.remaps;
    totals->failed_remaps += space->pages.failed_remaps;
    totals->given_up += space->migrator.given_up;
}

static void add_holdings(struct totals *totals, const struct space *space, uint64_t now_ns) {
    const struct budget *budget = space->pages.frames.tiers[TIER_DEVICE].budget;
    if (totals->busiest == NULL || space->pages.view.now > totals->busiest->pages.view.now) {
        totals->busiest = space;
    }
    totals->limit_bytes += budget->limit_bytes;
    totals->peak_device_bytes += budget->peak_bytes;
    totals->held_bytes += space_held_bytes(space);
    totals->live_bytes += space_live_bytes(space);
    totals->hits += space->hits;
    totals->misses += space->misses;
    totals->backed_bytes += space->newly_backed_bytes;
    totals->allocations_made += space->allocations_made;
    totals->allocations_reusing += space->allocations_reusing;
    const struct allocation *allocation = NULL;
    DL_FOREACH (space->allocations, allocation) {
        totals->live_allocations++;
        totals->age_seconds += (double)(now_ns - allocation->born_ns) / 1e9;
    }
}

struct totals run_totals(const struct run *run) {
    struct totals totals = {0};
    FOR_EACH_SPACE(space, run->pager) {
        add_holdings(&totals, space, run->pager->timeline.gpu->now_ns());
        add_moves(&totals, space);
    }
    if (totals.busiest == NULL) {
        totals.peak_device_bytes = run->allocated.peak_bytes;
    }
    return totals;
}

struct meters run_meters(const struct run *run) {
    struct meters meters = {0};
    FOR_EACH_SPACE(space, run->pager) {
        const struct pages *pages = &space->pages;
        const struct span_totals *spans = space->migrator.stopwatch.totals;
        meters.live_bytes[TIER_DEVICE] +=
            (pages->view.live_pages - pages->live_on_host) * pages->view.page_bytes;
        meters.live_bytes[TIER_HOST] += pages->live_on_host * pages->view.page_bytes;
        meters.moved_bytes[TIER_DEVICE] += space->migrator.toward[TIER_DEVICE].moved_bytes;
        meters.moved_bytes[TIER_HOST] += space->migrator.toward[TIER_HOST].moved_bytes;
        meters.stalled_ns +=
            spans[SPAN_STALL].duration_ns + spans[SPAN_UNBOUNDED_STALL].duration_ns;
    }
    meters.live_bytes[TIER_DEVICE] += run->unmanaged.used_bytes;
    return meters;
}

/* Performance is the share of the step in which the GPU was not waiting for pages. */
void run_end_step(struct run *run) {
    uint64_t stalled_ns = run_meters(run).stalled_ns;
    uint64_t elapsed_ns = 0;
    FOR_EACH_SPACE(space, run->pager) {
        elapsed_ns += span_ns(space);
    }
    if (!run->program_feeds_compute && run->fed_rule != run->profile->step_rule) {
        compute_start(&run->compute, run->compute.settings);
    }
    if (!run->program_feeds_compute && run->limit_bytes > 0) {
        double lost = (double)(stalled_ns - run->fed_stalled_ns) /
                      (double)MAX(elapsed_ns - run->fed_span_ns, 1);
        compute_add_step(&run->compute,
                         (double)run->profile->step_peak_bytes / (double)run->limit_bytes,
                         1 - MIN(lost, 1));
    }
    run->fed_rule = run->profile->step_rule;
    run->fed_steps = run->profile->steps_ended;
    run->fed_stalled_ns = stalled_ns;
    run->fed_span_ns = elapsed_ns;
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
