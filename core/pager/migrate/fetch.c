#include "core/pager/migrate/fetch.h"
#include "core/pager/migrate/reclaim.h"

enum status fetch_start_unlocking(struct pager *pager, struct space *space, const struct page *page,
                                  uint32_t needed, struct wait *wait) {
    while (page_is_on(page, TIER_HOST) && !page_is_moving(page)) {
        enum progress progress =
            space->pages.policy_state != NULL ? reclaim_fetch(space, page, needed) : PROGRESS_NEVER;
        if (progress == PROGRESS_NEVER) {
            return STATUS_NO_MEMORY;
        }
        if (progress == PROGRESS_LATER && !wait_unlocking(pager, wait)) {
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
