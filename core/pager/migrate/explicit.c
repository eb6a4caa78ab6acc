#include "core/pager/migrate/explicit.h"
#include "core/pager/memory/allocate.h"

static bool is_to_leave(const struct page *page) {
    return page_is_on(page, TIER_DEVICE) && page->pins == 0 && page->allocations > 0;
}

/* With no next use, it is not fetched back before a launch asks for it. */
static enum status start_out(struct pager *pager, struct space *space, struct page *page,
                             struct wait *wait) {
    while (is_to_leave(page) && !page_is_moving(page)) {
        if (page->holds == 0 && pages_may_move(&space->pages, page) &&
            migrator_has_room(&space->migrator, TIER_HOST)) {
            page->next_use = (struct next_use){0};
            return migrator_start(&space->migrator, page) ? STATUS_OK : STATUS_NO_MEMORY;
        }
        if (!pager_wait(pager, wait)) {
            return STATUS_BLOCKED;
        }
    }
    return STATUS_OK;
}

enum status explicit_offload(struct pager *pager, struct space *space, uint64_t start,
                             uint64_t end) {
    struct wait wait = {0};
    enum status status = STATUS_OK;
    pager_poll(pager);
    pager_finish_moves(pager, &wait);
    FOR_EACH_PAGE (page, &space->pages, start, end) {
        status = status == STATUS_OK ? start_out(pager, space, page, &wait) : status;
    }
    pager_finish_moves(pager, &wait);
    FOR_EACH_PAGE (page, &space->pages, start, end) {
        status = status == STATUS_OK && is_to_leave(page) ? STATUS_BLOCKED : status;
    }
    if (timeline_allows_remap(&pager->timeline)) {
        frames_trim(&space->pages.frames, TIER_DEVICE, 0);
    }
    return status;
}

enum status explicit_prefetch(struct pager *pager, struct space *space, uint64_t start,
                              uint64_t end) {
    struct wait wait = {0};
    pager_poll(pager);
    FOR_EACH_PAGE (page, &space->pages, start, end) {
        while (page_is_on(page, TIER_HOST) && !page_is_moving(page)) {
            enum progress progress = reclaim_fetch(space, page, 1);
            if (progress == PROGRESS_NEVER) {
                return STATUS_NO_MEMORY;
            }
            if (progress == PROGRESS_LATER && !pager_wait(pager, &wait)) {
                return STATUS_BLOCKED;
            }
        }
    }
    return STATUS_OK;
}

enum status explicit_pin(struct pager *pager, struct space *space, uint64_t start, uint64_t end) {
    if (!hints_add_pin(&space->hints, start, end)) {
        return STATUS_NO_MEMORY;
    }
    if (!allocate_bring_home(pager, space, start, end)) {
        hints_remove_pins(&space->hints, start, end);
        return timeline_allows_remap(&pager->timeline) ? STATUS_NO_MEMORY : STATUS_BLOCKED;
    }
    return STATUS_OK;
}
