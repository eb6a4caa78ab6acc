#include "core/pager/placement/reclaim.h"

static bool drop_discardable(struct space *space) {
    const struct page *page = pages_first_movable(&space->pages, PAGES_DISCARDABLE);
    return page != NULL && (page->allocations == 0 ? pages_unback(&space->pages, page)
                                                   : migrator_start(&space->migrator, page));
}

bool reclaim_one_frame(struct space *space) {
    struct frames *frames = &space->pages.frames;
    while (frames_available(frames, TIER_DEVICE) == 0) {
        /* No frame is available, so any unused frame is beyond a limit that has shrunk. */
        if (timeline_allows_remap(space->pages.timeline)) {
            frames_trim(frames, TIER_DEVICE, 0);
        }
        if (!drop_discardable(space)) {
            return false;
        }
    }
    return true;
}

int64_t reclaim_frames_in_sight(const struct space *space) {
    const struct frames *frames = &space->pages.frames;
    int64_t in_use = frames->tiers[TIER_DEVICE].count - frames->tiers[TIER_DEVICE].unused_count;
    return frames_capacity(frames, TIER_DEVICE) - in_use + space->pages.moving[TIER_HOST] +
           space->pages.counts[PAGES_DISCARDABLE];
}

/* Starts evictions until `needed` frames are free or soon will be. Returns whether waiting can
 * help. */
static bool evict_for(struct space *space, uint32_t needed) {
    struct pages *pages = &space->pages;
    bool has_evicted = false;
    while (reclaim_frames_in_sight(space) < needed &&
           migrator_has_room(&space->migrator, TIER_HOST)) {
        uint32_t number = pages->policy->victim(pages->policy_state);
        if (number != NO_PAGE && !pages_may_move(pages, &pages->table[number])) {
            return true;
        }
        if (number == NO_PAGE || !migrator_start(&space->migrator, &pages->table[number])) {
            break;
        }
        has_evicted = true;
    }
    const struct page *discardable = pages->lists[PAGES_DISCARDABLE];
    return has_evicted || !migrator_is_idle(&space->migrator) ||
           (discardable != NULL && !pages_may_move(pages, discardable));
}

enum progress reclaim_fetch(struct space *space, const struct page *page, uint32_t needed) {
    bool ready = pages_may_move(&space->pages, page) &&
                 (!migrator_fetch_takes_move(&space->migrator, page) ||
                  migrator_has_room(&space->migrator, TIER_DEVICE));
    /* Try twice, since the driver may refuse a frame that the budget allows. */
    for (int tries = 0; ready && tries < 2 && reclaim_one_frame(space); tries++) {
        if (migrator_start(&space->migrator, page)) {
            return PROGRESS_MADE;
        }
    }
    if (!ready) {
        needed = MIN(needed, 2 + space->pages.view.capacity / BLOCKED_EVICTIONS_DIVISOR);
    }
    return evict_for(space, needed) || !ready ? PROGRESS_LATER : PROGRESS_NEVER;
}

enum progress reclaim_shed(struct space *space) {
    struct frames *frames = &space->pages.frames;
    if (!timeline_allows_remap(space->pages.timeline)) {
        return frames->tiers[TIER_DEVICE].count > frames_capacity(frames, TIER_DEVICE)
                   ? PROGRESS_LATER
                   : PROGRESS_MADE;
    }
    while (frames->tiers[TIER_DEVICE].count > frames_capacity(frames, TIER_DEVICE)) {
        uint32_t count = frames->tiers[TIER_DEVICE].count;
        if (frames->tiers[TIER_DEVICE].unused_count == 0 &&
            (space->pages.policy_state == NULL || !drop_discardable(space))) {
            return space->pages.policy_state != NULL && evict_for(space, 0) ? PROGRESS_LATER
                                                                            : PROGRESS_NEVER;
        }
        frames_trim(frames, TIER_DEVICE, frames->tiers[TIER_DEVICE].unused_count - 1);
        if (frames->tiers[TIER_DEVICE].count == count) {
            return PROGRESS_NEVER;
        }
    }
    return PROGRESS_MADE;
}
