#include "core/work/upkeep.h"

/* The interval spans several steps of a large model, since steps differ in size. */
enum { SHORTEST_INTERVAL_LAUNCHES = 16384, MOST_DOUBLINGS = 6 };

/* What has not been needed since the last look. */
struct surplus {
    uint32_t vacant_pages, frames[TIERS];
};

static uint64_t release(struct upkeep *upkeep, struct manager *manager, struct cache *cache,
                        struct surplus surplus, struct upkeep_action action) {
    struct frames *frames = &cache->pages.frames;
    manager_poll(manager);
    uint32_t before[TIERS] = {frames->tiers[TIER_DEVICE].count, frames->tiers[TIER_HOST].count};
    uint32_t needed[TIERS];
    for (enum tier tier = 0; tier < TIERS; tier++) {
        needed[tier] =
            (uint32_t)saturating_sub(frames->tiers[tier].idle_count, surplus.frames[tier]);
    }
    cache_reclaim_vacant(cache, surplus.vacant_pages);
    for (enum tier tier = 0; tier < TIERS && timeline_allows_remap(&manager->timeline); tier++) {
        frames_trim(frames, tier, needed[tier]);
    }
    uint64_t total_bytes = 0;
    for (enum tier tier = 0; tier < TIERS; tier++) {
        action.released_bytes[tier] =
            (before[tier] - frames->tiers[tier].count) * frames->frame_bytes;
        total_bytes += action.released_bytes[tier];
    }
    if (total_bytes > 0) {
        upkeep->actions[upkeep->count++ % UPKEEP_ACTIONS] = action;
        upkeep->released_bytes += total_bytes;
    }
    return total_bytes;
}

static void look_at(struct upkeep *upkeep, struct manager *manager, struct cache *cache,
                    uint64_t launch) {
    struct pages *pages = &cache->pages;
    struct surplus surplus = {
        .vacant_pages = (uint32_t)saturating_sub(pages->backed, cache->most_pages_in_use)};
    cache->most_pages_in_use = pages->backed - pages->counts[PAGES_VACANT];
    for (enum tier tier = 0; tier < TIERS; tier++) {
        __typeof__(&pages->frames.tiers[tier]) pool = &pages->frames.tiers[tier];
        surplus.frames[tier] =
            (uint32_t)saturating_sub(pool->count, pool->most_in_use + SPARE_FRAMES);
        pool->most_in_use = pool->count - pool->idle_count;
    }
    if (surplus.vacant_pages + surplus.frames[TIER_DEVICE] + surplus.frames[TIER_HOST] == 0) {
        return;
    }
    double held_bytes = (double)cache_held_bytes(cache);
    double limit_bytes = (double)pages->frames.tiers[TIER_DEVICE].budget->limit_bytes;
    bool is_full = held_bytes > HIGH_USAGE * limit_bytes;
    if (is_full || held_bytes - (double)cache_live_bytes(cache) > HIGH_FRAGMENTATION * held_bytes) {
        release(upkeep, manager, cache, surplus,
                (struct upkeep_action){.trigger = is_full ? TRIGGER_USAGE : TRIGGER_FRAGMENTATION,
                                       .launch = launch});
    }
}

void upkeep_look(struct upkeep *upkeep, struct manager *manager, uint64_t launch) {
    if (launch < upkeep->looks_at || manager->timeline.captures > 0) {
        return;
    }
    FOR_EACH_CACHE (cache, manager) {
        look_at(upkeep, manager, cache, launch);
    }
    upkeep->looks_at =
        launch + ((uint64_t)SHORTEST_INTERVAL_LAUNCHES << MIN(upkeep->count, MOST_DOUBLINGS));
}

uint64_t upkeep_release_all(struct upkeep *upkeep, struct manager *manager, uint64_t launch) {
    struct wait wait = {0};
    uint64_t seq = manager->timeline.seq;
    manager_poll(manager);
    while (manager->timeline.done_seq < seq && manager_wait(manager, &wait)) {
    }
    uint64_t bytes = 0;
    FOR_EACH_CACHE (cache, manager) {
        bytes +=
            release(upkeep, manager, cache, (struct surplus){ALL_PAGES, {ALL_PAGES, ALL_PAGES}},
                    (struct upkeep_action){.trigger = TRIGGER_REQUEST, .launch = launch});
    }
    return bytes;
}
