#include "core/cache/supply.h"

enum { HOLLOW_SKIPS = 8 };

static bool drop_hollow(struct cache *cache) {
    struct pages *pages = &cache->pages;
    struct page *page = pages->lists[PAGES_HOLLOW];
    for (int skips = 0; page != NULL && skips < HOLLOW_SKIPS; skips++) {
        if (pages_may_move(pages, page)) {
            return page->allocations == 0 ? pages_set_frame(pages, page, NULL, false)
                                          : mover_start(&cache->mover, page);
        }
        page = page->links[PAGES_HOLLOW].next;
    }
    return false;
}

static bool free_one_frame(struct cache *cache) {
    while (frames_available(&cache->pages.frames, TIER_DEVICE) == 0) {
        if (!drop_hollow(cache)) {
            return false;
        }
    }
    return true;
}

/* Frames that are free or soon will be. Negative while the cache is over its budget. */
static int64_t frames_in_sight(const struct cache *cache) {
    const struct frames *frames = &cache->pages.frames;
    int64_t in_use = frames->tiers[TIER_DEVICE].count - frames->tiers[TIER_DEVICE].idle_count;
    return frames_capacity(frames, TIER_DEVICE) - in_use + cache->mover.toward[TIER_HOST].active +
           cache->pages.counts[PAGES_HOLLOW];
}

/* Starts evictions until `needed` frames are in sight. Returns whether waiting can help. */
static bool evict_for(struct cache *cache, uint32_t needed) {
    struct pages *pages = &cache->pages;
    while (frames_in_sight(cache) < needed && mover_has_room(&cache->mover, TIER_HOST)) {
        uint32_t number = pages->policy->victim(pages->policy_state);
        if (number != NO_PAGE && !pages_may_move(pages, &pages->table[number])) {
            return true;
        }
        if (number == NO_PAGE || !mover_start(&cache->mover, &pages->table[number])) {
            break;
        }
    }
    const struct page *hollow = pages->lists[PAGES_HOLLOW];
    return !mover_is_idle(&cache->mover) || (hollow != NULL && !pages_may_move(pages, hollow));
}

enum progress supply_fetch(struct cache *cache, struct page *page, uint32_t needed) {
    bool ready = pages_may_move(&cache->pages, page) &&
                 (!page_is_live(page) || mover_has_room(&cache->mover, TIER_DEVICE));
    /* A second try, since the driver may refuse a frame that the budget allows. */
    for (int tries = 0; ready && tries < 2 && free_one_frame(cache); tries++) {
        if (mover_start(&cache->mover, page)) {
            return PROGRESS_MADE;
        }
    }
    return evict_for(cache, needed) || !ready ? PROGRESS_LATER : PROGRESS_NEVER;
}

enum progress supply_shed(struct cache *cache) {
    struct frames *frames = &cache->pages.frames;
    if (!timeline_allows_remap(cache->pages.timeline)) {
        return frames->tiers[TIER_DEVICE].count > frames_capacity(frames, TIER_DEVICE)
                   ? PROGRESS_LATER
                   : PROGRESS_MADE;
    }
    while (frames->tiers[TIER_DEVICE].count > frames_capacity(frames, TIER_DEVICE)) {
        uint32_t count = frames->tiers[TIER_DEVICE].count;
        if (frames->tiers[TIER_DEVICE].idle_count == 0 &&
            (cache->pages.policy_state == NULL || !drop_hollow(cache))) {
            return cache->pages.policy_state != NULL && evict_for(cache, 0) ? PROGRESS_LATER
                                                                            : PROGRESS_NEVER;
        }
        frames_trim(frames, TIER_DEVICE, frames->tiers[TIER_DEVICE].idle_count - 1);
        if (frames->tiers[TIER_DEVICE].count == count) {
            return PROGRESS_NEVER;
        }
    }
    return PROGRESS_MADE;
}

void supply_move_ahead(struct cache *cache) {
    struct pages *pages = &cache->pages;
    const struct policy *policy = pages->policy;
    if (policy->evict_ahead == NULL || !timeline_allows_remap(pages->timeline)) {
        return;
    }
    while (mover_has_room(&cache->mover, TIER_HOST)) {
        uint32_t number = policy->evict_ahead(pages->policy_state);
        if (number == NO_PAGE || !mover_start(&cache->mover, &pages->table[number])) {
            break;
        }
    }
    while (mover_has_room(&cache->mover, TIER_DEVICE)) {
        uint32_t number = policy->fetch_ahead(pages->policy_state);
        if (number == NO_PAGE || !free_one_frame(cache) ||
            !mover_start(&cache->mover, &pages->table[number])) {
            break;
        }
    }
}
