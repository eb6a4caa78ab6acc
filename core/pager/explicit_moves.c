/* The entry points for the public API's offload, prefetch and importance. These moves keep the same
 * safety rules as the pager's own, and the policy may move the pages again later. */
#include "core/pager/pager.h"
#include "core/pager/placement/fetch.h"

static bool is_to_leave(const struct page *page) {
    return page_is_on(page, TIER_DEVICE) && page->device_locks == 0 && page->allocations > 0;
}

/* Waits until the page may move, and starts its eviction. The page's predicted next use is cleared,
 * so that the policy does not fetch the page back before a launch needs it. */
static enum status start_out_unlocking(struct pager *pager, struct space *space,
                                       const struct page *page, struct wait *wait) {
    while (is_to_leave(page) && !page_is_moving(page)) {
        if (page->holds == 0 && pages_may_move(&space->pages, page) &&
            migrator_has_room(&space->migrator, TIER_HOST)) {
            pages_expect(page, (struct next_use){0});
            return migrator_start(&space->migrator, page) ? STATUS_OK : STATUS_NO_MEMORY;
        }
        if (!wait_unlocking(pager, wait)) {
            return STATUS_BLOCKED;
        }
    }
    return STATUS_OK;
}

enum status pager_offload_unlocking(struct pager *pager, uint64_t start, uint64_t end) {
    ASSERT_LOCKED();
    struct space *space = space_at(pager, start);
    struct wait wait = {0};
    enum status status = STATUS_OK;
    wait_poll(pager);
    wait_for_moves_unlocking(pager, &wait);
    FOR_EACH_PAGE (page, &space->pages, start, end) {
        status = status == STATUS_OK ? start_out_unlocking(pager, space, page, &wait) : status;
    }
    wait_for_moves_unlocking(pager, &wait);
    FOR_EACH_PAGE (page, &space->pages, start, end) {
        status = status == STATUS_OK && is_to_leave(page) ? STATUS_BLOCKED : status;
    }
    if (timeline_allows_remap(&pager->timeline)) {
        frames_trim(&space->pages.frames, TIER_DEVICE, 0);
    }
    return status;
}

enum status pager_prefetch_unlocking(struct pager *pager, uint64_t start, uint64_t end) {
    ASSERT_LOCKED();
    struct space *space = space_at(pager, start);
    struct wait wait = {0};
    enum status status = STATUS_OK;
    wait_poll(pager);
    FOR_EACH_PAGE (page, &space->pages, start, end) {
        status = status == STATUS_OK ? fetch_start_unlocking(pager, space, page, 1, &wait) : status;
    }
    return status;
}

enum status pager_set_importance(struct pager *pager, uint64_t start, uint64_t end,
                                 float importance) {
    ASSERT_LOCKED();
    return hints_add_importance(&space_at(pager, start)->hints, start, end, importance)
               ? STATUS_OK
               : STATUS_NO_MEMORY;
}
