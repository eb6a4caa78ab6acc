#include "core/work/steering.h"
#include "core/work/allocate.h"

static bool is_to_leave(const struct page *page) {
    return page_is_on(page, TIER_DEVICE) && page->pins == 0 && page->allocations > 0;
}

/* With no prospect, it is not fetched back before a launch asks for it. */
static enum status start_out(struct manager *manager, struct cache *cache, struct page *page,
                             struct wait *wait) {
    while (is_to_leave(page) && !page_is_moving(page)) {
        if (page->holds == 0 && pages_may_move(&cache->pages, page) &&
            mover_has_room(&cache->mover, TIER_HOST)) {
            page->prospect = (struct prospect){0};
            return mover_start(&cache->mover, page) ? STATUS_OK : STATUS_NO_MEMORY;
        }
        if (!manager_wait(manager, wait)) {
            return STATUS_BLOCKED;
        }
    }
    return STATUS_OK;
}

enum status steering_offload(struct manager *manager, struct cache *cache, uint64_t start,
                             uint64_t end) {
    struct wait wait = {0};
    enum status status = STATUS_OK;
    manager_poll(manager);
    manager_finish_moves(manager, &wait);
    FOR_EACH_PAGE (page, &cache->pages, start, end) {
        status = status == STATUS_OK ? start_out(manager, cache, page, &wait) : status;
    }
    manager_finish_moves(manager, &wait);
    FOR_EACH_PAGE (page, &cache->pages, start, end) {
        status = status == STATUS_OK && is_to_leave(page) ? STATUS_BLOCKED : status;
    }
    if (timeline_allows_remap(&manager->timeline)) {
        frames_trim(&cache->pages.frames, TIER_DEVICE, 0);
    }
    return status;
}

enum status steering_prefetch(struct manager *manager, struct cache *cache, uint64_t start,
                              uint64_t end) {
    struct wait wait = {0};
    manager_poll(manager);
    FOR_EACH_PAGE (page, &cache->pages, start, end) {
        while (page_is_on(page, TIER_HOST) && !page_is_moving(page)) {
            enum progress progress = supply_fetch(cache, page, 1);
            if (progress == PROGRESS_NEVER) {
                return STATUS_NO_MEMORY;
            }
            if (progress == PROGRESS_LATER && !manager_wait(manager, &wait)) {
                return STATUS_BLOCKED;
            }
        }
    }
    return STATUS_OK;
}

enum status steering_pin(struct manager *manager, struct cache *cache, uint64_t start,
                         uint64_t end) {
    if (!hints_add_pin(&cache->hints, start, end)) {
        return STATUS_NO_MEMORY;
    }
    if (!allocate_bring_home(manager, cache, start, end)) {
        hints_remove_pins(&cache->hints, start, end);
        return timeline_allows_remap(&manager->timeline) ? STATUS_NO_MEMORY : STATUS_BLOCKED;
    }
    return STATUS_OK;
}
