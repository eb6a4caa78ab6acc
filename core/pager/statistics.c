/* The entry points that report what the pager holds and has done, summed over the devices. */
#include "core/pager/pager.h"
#include "core/pager/state/state.h"

#include <utlist.h>

static uint64_t span_ns(const struct space *space) {
    return space->migrator.stopwatch.last_ns - space->migrator.stopwatch.first_ns;
}

static void add_moves(struct pager_statistics *totals, const struct space *space) {
    for (enum tier tier = 0; tier < TIERS; tier++) {
        totals->moved_bytes[tier] += space->migrator.moved_bytes[tier];
    }
    for (enum span_kind kind = 0; kind < SPAN_KINDS; kind++) {
        const struct span_totals *spans = &space->migrator.stopwatch.totals[kind];
        totals->spans[kind].count += spans->count;
        totals->spans[kind].bytes += spans->bytes;
        totals->spans[kind].duration_ns += spans->duration_ns;
    }
    totals->span_ns += span_ns(space);
    totals->skipped_bytes += space->migrator.skipped_bytes;
    totals->clean_bytes += space->migrator.clean_bytes;
    totals->digested_bytes += space->migrator.digested_bytes;
    totals->verified.moved_bytes += space->migrator.verified.moved_bytes;
    totals->verified.returned_bytes += space->migrator.verified.returned_bytes;
    totals->verified.poisoned_bytes += space->migrator.verified.poisoned_bytes;
    totals->peak_copy_bytes += space->pages.frames.most_copies * space->pages.view.page_bytes;
    totals->in_place_bytes += space->in_place_bytes;
    totals->in_place_ns += space->slowdown.estimated_ns + space->slowdown.correction_ns;
    totals->digest_ns_per_byte =
        MAX(totals->digest_ns_per_byte, space->slowdown.digest_ns_per_byte);
    totals->has_arenas |= space->slowdown.has_arenas;
    totals->run_ns += (uint64_t)MAX(space->migrator.stopwatch.origin_ns,
                                    (double)space->migrator.stopwatch.last_ns);
    totals->least_host_bytes += space->most_overflow * space->pages.view.page_bytes;
    totals->remaps += space->pages.remaps;
    totals->failed_remaps += space->pages.failed_remaps;
    totals->given_up += space->pages.given_up;
}

static void add_holdings(struct pager_statistics *totals, const struct space *space,
                         uint64_t now_ns) {
    const struct budget *budget = space->pages.frames.tiers[TIER_DEVICE].budget;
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

struct pager_statistics pager_statistics(const struct pager *pager) {
    ASSERT_LOCKED();
    struct pager_statistics totals = {
        .host = pager->host_budget,
        .pressured_launches = pager->pressured_launches,
        .unbounded_launches = pager->unbounded_launches,
        .deadlines_passed = pager->deadlines_passed,
        .trims = &pager->trims,
    };
    FOR_EACH_SPACE (space, pager) {
        add_holdings(&totals, space, pager->timeline.gpu->now_ns());
        add_moves(&totals, space);
        if (!totals.has_managed || space->history->steps.now > totals.busiest.step_finder->now) {
            totals.has_managed = true;
            totals.busiest.limit_bytes = space->pages.frames.tiers[TIER_DEVICE].budget->limit_bytes;
            totals.busiest.page_bytes = space->pages.view.page_bytes;
            totals.busiest.step_finder = &space->history->steps;
        }
    }
    return totals;
}

struct pager_meters pager_meters(const struct pager *pager) {
    ASSERT_LOCKED();
    struct pager_meters meters = {.pinned_bytes = pager->host_budget.used_bytes};
    FOR_EACH_SPACE (space, pager) {
        const struct pages *pages = &space->pages;
        const struct span_totals *spans = space->migrator.stopwatch.totals;
        meters.live_bytes[TIER_DEVICE] +=
            (pages->view.live_pages - pages->live_on_host) * pages->view.page_bytes;
        meters.live_bytes[TIER_HOST] += pages->live_on_host * pages->view.page_bytes;
        meters.moved_bytes[TIER_DEVICE] += space->migrator.moved_bytes[TIER_DEVICE];
        meters.moved_bytes[TIER_HOST] += space->migrator.moved_bytes[TIER_HOST];
        meters.stalled_ns +=
            spans[SPAN_STALL].duration_ns + spans[SPAN_UNBOUNDED_STALL].duration_ns;
        meters.collective_ns += space->collectives.totals[SPAN_COLLECTIVE].duration_ns;
        meters.in_place_bytes += space->in_place_bytes;
        meters.in_place_estimate_ns += space->slowdown.estimated_ns;
        meters.in_place_correction_ns += space->slowdown.correction_ns;
        meters.digested_bytes += space->migrator.digested_bytes;
        meters.span_ns += span_ns(space);
    }
    return meters;
}

void pager_visit_offloaded(const struct pager *pager,
                           void (*visit)(uint64_t start, uint64_t end, void *context),
                           void *context) {
    ASSERT_LOCKED();
    FOR_EACH_SPACE (space, pager) {
        const struct page *page = NULL;
        DL_FOREACH2 (space->pages.lists[PAGES_ON_HOST], page, links[PAGES_ON_HOST].next) {
            uint64_t start = pages_address(&space->pages, page);
            if (page_is_live(page)) {
                visit(start, start + space->pages.view.page_bytes, context);
            }
        }
    }
}
