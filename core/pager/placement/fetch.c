#include "core/pager/placement/fetch.h"
#include "core/pager/placement/reclaim.h"

enum status fetch_start_unlocking(struct pager *pager, struct space *space, const struct page *page,
                                  uint32_t needed, struct wait *wait) {
    while (page_is_on(page, TIER_HOST) && !page_is_moving(page)) {
        enum progress progress =
            space->pages.policy_state != NULL ? reclaim_fetch(space, page, needed) : PROGRESS_NEVER;
        if (progress == PROGRESS_NEVER) {
            return STATUS_NO_MEMORY;
        }
        wait->needed_frames = needed;
        bool may_go_on = progress != PROGRESS_LATER || wait_unlocking(pager, wait);
        wait->needed_frames = 0;
        if (!may_go_on) {
            return STATUS_BLOCKED;
        }
    }
    return STATUS_OK;
}

bool fetch_unlocking(struct pager *pager, struct space *space, const struct page *page,
                     struct wait *wait) {
    while (page_is_on(page, TIER_HOST)) {
        if (page_is_moving(page)
                ? !wait_unlocking(pager, wait)
                : fetch_start_unlocking(pager, space, page, 1, wait) != STATUS_OK) {
            return false;
        }
    }
    return true;
}

bool fetch_has_room_for(const struct space *space, uint32_t page_count) {
    return page_count <= frames_capacity(&space->pages.frames, TIER_DEVICE) * UINT64_C(9) / 10;
}

/* The loop is bounded by the initial number of host pages, since another thread may be evicting
 * pages as fast as this thread fetches them. */
void fetch_all_unlocking(struct pager *pager, struct space *space) {
    const struct pages *pages = &space->pages;
    struct wait wait = {0};
    for (uint32_t left = pages->counts[PAGES_ON_HOST];
         left > 0 && space_overflows(space) && fetch_has_room_for(space, pages->backed) &&
         timeline_allows_remap(&pager->timeline) &&
         fetch_unlocking(pager, space, pages->lists[PAGES_ON_HOST], &wait);
         left--) {
    }
}
