#include "core/analysis/run.h"

#include <utlist.h>

static uint64_t span_ns(const struct cache *cache) {
    return cache->mover.stopwatch.last_ns - cache->mover.stopwatch.first_ns;
}

static void add_moves(struct totals *totals, const struct cache *cache) {
    for (enum tier tier = 0; tier < TIERS; tier++) {
        totals->moved_bytes[tier] += cache->mover.toward[tier].moved_bytes;
    }
    for (enum lap_kind kind = 0; kind < LAP_KINDS; kind++) {
        const struct lap_totals *laps = &cache->mover.stopwatch.totals[kind];
        totals->laps[kind].count += laps->count;
        totals->laps[kind].bytes += laps->bytes;
        totals->laps[kind].duration_ns += laps->duration_ns;
    }
    totals->span_ns += span_ns(cache);
    totals->skipped_bytes += cache->mover.skipped_bytes;
    totals->in_place_bytes += cache->in_place_bytes;
    totals->remaps += cache->pages.remaps;
    totals->failed_remaps += cache->pages.failed_remaps;
    totals->given_up += cache->mover.given_up;
}

static void add_holdings(struct totals *totals, const struct cache *cache, uint64_t now_ns) {
    const struct budget *budget = cache->pages.frames.tiers[TIER_DEVICE].budget;
    if (totals->busiest == NULL || cache->pages.view.now > totals->busiest->pages.view.now) {
        totals->busiest = cache;
    }
    totals->limit_bytes += budget->limit_bytes;
    totals->peak_device_bytes += budget->peak_bytes;
    totals->held_bytes += cache_held_bytes(cache);
    totals->live_bytes += cache_live_bytes(cache);
    totals->hits += cache->hits;
    totals->misses += cache->misses;
    totals->backed_bytes += cache->newly_backed_bytes;
    totals->allocations_made += cache->allocations_made;
    totals->allocations_reusing += cache->allocations_reusing;
    const struct allocation *allocation = NULL;
    DL_FOREACH (cache->allocations, allocation) {
        totals->live_allocations++;
        totals->age_seconds += (double)(now_ns - allocation->born_ns) / 1e9;
    }
}

struct totals run_totals(const struct run *run) {
    struct totals totals = {0};
    FOR_EACH_CACHE (cache, run->manager) {
        add_holdings(&totals, cache, run->manager->timeline.gpu->now_ns());
        add_moves(&totals, cache);
    }
    if (totals.busiest == NULL) {
        totals.peak_device_bytes = run->allocated.peak_bytes;
    }
    return totals;
}

struct meters run_meters(const struct run *run) {
    struct meters meters = {0};
    FOR_EACH_CACHE (cache, run->manager) {
        const struct pages *pages = &cache->pages;
        const struct lap_totals *laps = cache->mover.stopwatch.totals;
        meters.live_bytes[TIER_DEVICE] +=
            (pages->view.live_pages - pages->live_on_host) * pages->view.page_bytes;
        meters.live_bytes[TIER_HOST] += pages->live_on_host * pages->view.page_bytes;
        meters.moved_bytes[TIER_DEVICE] += cache->mover.toward[TIER_DEVICE].moved_bytes;
        meters.moved_bytes[TIER_HOST] += cache->mover.toward[TIER_HOST].moved_bytes;
        meters.stalled_ns += laps[LAP_STALL].duration_ns + laps[LAP_UNBOUNDED_STALL].duration_ns;
    }
    meters.live_bytes[TIER_DEVICE] += run->unmanaged.used_bytes;
    return meters;
}

/* Performance is the share of the step in which the GPU was not waiting for pages. */
void run_end_step(struct run *run) {
    uint64_t stalled_ns = run_meters(run).stalled_ns;
    uint64_t elapsed_ns = 0;
    FOR_EACH_CACHE (cache, run->manager) {
        elapsed_ns += span_ns(cache);
    }
    if (!run->program_feeds_compute && run->fed_rule != run->ledger->step_rule) {
        compute_start(&run->compute, run->compute.settings);
    }
    if (!run->program_feeds_compute && run->limit_bytes > 0) {
        double lost = (double)(stalled_ns - run->fed_stalled_ns) /
                      (double)MAX(elapsed_ns - run->fed_span_ns, 1);
        compute_add_step(&run->compute,
                         (double)run->ledger->step_peak_bytes / (double)run->limit_bytes,
                         1 - MIN(lost, 1));
    }
    run->fed_rule = run->ledger->step_rule;
    run->fed_steps = run->ledger->steps_ended;
    run->fed_stalled_ns = stalled_ns;
    run->fed_span_ns = elapsed_ns;
    run->ledger->step_peak_bytes = run->ledger->buffers.now.buffer_bytes;
}

void run_note_shortage(struct run *run, enum budget_spent spent, uint64_t asked_bytes) {
    struct shortage *shortage = &run->shortage;
    run->out_of_memory_errors++;
    run->ledger->buffers.moments[MOMENT_OUT_OF_MEMORY] = ledger_now(run->ledger);
    *shortage = (struct shortage){.spent = spent, .asked_bytes = asked_bytes};
    shortage->holder_count =
        sites_rank(&run->ledger->sites, BY_LIVE_BYTES, 0, shortage->holders, SHORTAGE_HOLDERS);
    for (size_t i = 0; i < shortage->holder_count; i++) {
        shortage->held_bytes[i] = shortage->holders[i]->live_bytes;
    }
}
