#include "core/pager/migrate/trim.h"
#include "core/pager/migrate/waiting.h"

/* The interval spans several steps of a large model, since steps differ in size. */
enum { SHORTEST_INTERVAL_LAUNCHES = 16384, MOST_DOUBLINGS = 6 };

/* What has not been needed since the last look. */
struct surplus {
    uint32_t vacant_pages, frames[TIERS];
};

static uint64_t release(struct pager *pager, struct space *space, struct surplus surplus,
                        struct trim_action action) {
    struct frames *frames = &space->pages.frames;
    pager_poll(pager);
    uint32_t before[TIERS] = {frames->tiers[TIER_DEVICE].count, frames->tiers[TIER_HOST].count};
    uint32_t needed[TIERS];
    for (enum tier tier = 0; tier < TIERS; tier++) {
        needed[tier] =
            (uint32_t)saturating_sub(frames->tiers[tier].idle_count, surplus.frames[tier]);
    }
    space_reclaim_vacant(space, surplus.vacant_pages, NO_RANGE);
    for (enum tier tier = 0; tier < TIERS && timeline_allows_remap(&pager->timeline); tier++) {
        frames_trim(frames, tier, needed[tier]);
    }
    uint64_t total_bytes = 0;
    for (enum tier tier = 0; tier < TIERS; tier++) {
        action.released_bytes[tier] =
            (before[tier] - frames->tiers[tier].count) * frames->frame_bytes;
        total_bytes += action.released_bytes[tier];
    }
    if (total_bytes > 0) {
        pager->trims.actions[pager->trims.count++ % TRIM_ACTIONS] = action;
        pager->trims.released_bytes += total_bytes;
    }
    return total_bytes;
}

static void look_at(struct pager *pager, struct space *space, uint64_t launch) {
    struct pages *pages = &space->pages;
    struct surplus surplus = {
        .vacant_pages = (uint32_t)saturating_sub(pages->backed, space->most_pages_in_use)};
    space->most_pages_in_use = pages->backed - pages->counts[PAGES_VACANT];
    __typeof__(&pages->frames.tiers[0]) pool = &pages->frames.tiers[TIER_DEVICE];
    surplus.frames[TIER_DEVICE] =
        (uint32_t)saturating_sub(pool->count, pool->most_in_use + SPARE_FRAMES);
    pool->most_in_use = pool->count - pool->idle_count;
    if (surplus.vacant_pages + surplus.frames[TIER_DEVICE] == 0) {
        return;
    }
    double held_bytes = (double)space_held_bytes(space);
    double limit_bytes = (double)pages->frames.tiers[TIER_DEVICE].budget->limit_bytes;
    bool is_full = held_bytes > HIGH_USAGE * limit_bytes;
    if (is_full || held_bytes - (double)space_live_bytes(space) > HIGH_FRAGMENTATION * held_bytes) {
        release(pager, space, surplus,
                (struct trim_action){.trigger = is_full ? TRIGGER_USAGE : TRIGGER_FRAGMENTATION,
                                     .launch = launch});
    }
}

void trim_look(struct pager *pager, uint64_t launch) {
    if (launch < pager->trims_at || pager->timeline.captures > 0) {
        return;
    }
    FOR_EACH_SPACE (space, pager) {
        look_at(pager, space, launch);
    }
    pager->trims_at =
        launch + ((uint64_t)SHORTEST_INTERVAL_LAUNCHES << MIN(pager->trims.count, MOST_DOUBLINGS));
}

uint64_t pager_trim_unlocking(struct pager *pager, uint64_t launch) {
    ASSERT_LOCKED();
    struct wait wait = {0};
    uint64_t seq = pager->timeline.seq;
    pager_forget_pool_frees(pager);
    pager_poll(pager);
    while (pager->timeline.done_seq < seq && wait_unlocking(pager, &wait)) {
    }
    uint64_t bytes = 0;
    FOR_EACH_SPACE (space, pager) {
        bytes += release(pager, space, (struct surplus){ALL_PAGES, {ALL_PAGES, ALL_PAGES}},
                         (struct trim_action){.trigger = TRIGGER_REQUEST, .launch = launch});
    }
    return bytes;
}
