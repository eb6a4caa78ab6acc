#include "core/work/allocate.h"

#define LARGE_ALIGNMENT (2 * MIB)

enum { PATIENCE_DEADLINES = 15 };

/* Owns freed addresses that no stream may reuse before the work queued so far is done. */
static const char nobody;

static struct block *take_block(struct manager *manager, struct cache *cache,
                                struct request request) {
    uint64_t size_bytes = ROUND_UP(request.size_bytes, ARENA_ALIGNMENT);
    uint64_t alignment =
        size_bytes >= LARGE_ALIGNMENT && request.lane == NULL ? LARGE_ALIGNMENT : ARENA_ALIGNMENT;
    struct block *block = request.lane != NULL
                              ? arena_take(&cache->arena, size_bytes, alignment, request.lane)
                              : NULL;
    if (block == NULL) {
        if (cache->arena.owned != NULL) {
            manager_poll(manager);
            arena_settle(&cache->arena, manager->timeline.done_seq);
        }
        block = arena_take(&cache->arena, size_bytes, alignment, NULL);
    }
    return block;
}

static enum status try_back(struct manager *manager, struct cache *cache,
                            struct allocation *allocation, uint64_t start, uint64_t end,
                            struct wait *wait) {
    if (cache_unbacked(cache, start, end) > 0 && !manager_wait_until_mappable(manager, wait)) {
        return STATUS_BLOCKED;
    }
    return cache_back(cache, allocation, start, end) ? STATUS_OK : STATUS_NO_MEMORY;
}

static enum status try_allocate(struct manager *manager, struct cache *cache,
                                struct request request, struct wait *wait,
                                struct allocation **made) {
    struct block *block = take_block(manager, cache, request);
    struct allocation *allocation =
        block != NULL ? cache_add_allocation(cache, block, request.size_bytes) : NULL;
    if (allocation == NULL) {
        if (block != NULL) {
            arena_give(&cache->arena, block, block->owner, block->free_seq);
        }
        return STATUS_NO_MEMORY;
    }
    enum status status = request.is_sparse
                             ? STATUS_OK
                             : try_back(manager, cache, allocation, block->start, block->end, wait);
    if (status == STATUS_OK) {
        allocation->is_sparse = request.is_sparse;
        *made = allocation;
    } else {
        cache_free(cache, allocation, NULL);
    }
    return status;
}

/* Frees every frame that only queued work or a move keeps from being free. */
static void gather_frames(struct manager *manager, struct cache *asking, struct wait *wait) {
    uint64_t seq = manager->timeline.seq;
    manager_review_host_limit(manager);
    manager_poll(manager);
    FOR_EACH_CACHE (cache, manager) {
        while ((!mover_is_idle(&cache->mover) ||
                (manager->timeline.done_seq < seq &&
                 (cache->pages.counts[PAGES_VACANT] > 0 || cache->arena.owned != NULL))) &&
               manager_wait(manager, wait)) {
        }
        cache_reclaim_vacant(cache, ALL_PAGES);
        frames_forget_refusals(&cache->pages.frames);
        if (cache != asking && timeline_allows_remap(&manager->timeline)) {
            frames_trim(&cache->pages.frames, TIER_HOST, 0);
        }
    }
}

enum status allocate_memory(struct manager *manager, struct cache *cache, struct request request,
                            struct allocation **allocation) {
    const struct policy_view *view = &cache->pages.view;
    if (request.size_bytes > view->page_count * view->page_bytes) {
        return STATUS_NO_MEMORY;
    }
    struct wait wait = {.patience_ns =
                            request.patient ? PATIENCE_DEADLINES * manager->deadline_ns : 0};
    enum status status = try_allocate(manager, cache, request, &wait, allocation);
    if (status == STATUS_NO_MEMORY) {
        gather_frames(manager, cache, &wait);
        status = try_allocate(manager, cache, request, &wait, allocation);
    }
    if (status == STATUS_NO_MEMORY) {
        allocate_tidy(manager, cache, false);
    }
    return status;
}

enum status allocate_back(struct manager *manager, struct allocation *allocation, uint64_t start,
                          uint64_t end) {
    struct cache *cache = manager_cache_at(manager, start);
    struct wait wait = {.patience_ns = PATIENCE_DEADLINES * manager->deadline_ns};
    enum status status = try_back(manager, cache, allocation, start, end, &wait);
    if (status == STATUS_NO_MEMORY) {
        gather_frames(manager, cache, &wait);
        status = try_back(manager, cache, allocation, start, end, &wait);
    }
    /* The program asked for a mapping here, and would have made these calls itself. */
    if (status == STATUS_BLOCKED) {
        status = cache_back(cache, allocation, start, end) ? STATUS_OK : STATUS_NO_MEMORY;
    }
    return status;
}

void allocate_unback(struct manager *manager, uint64_t start, uint64_t end) {
    lifetimes_forget(manager, start, end);
    cache_unback(manager_cache_at(manager, start), start, end);
}

void allocate_free(struct manager *manager, struct allocation *allocation, struct actor *actor,
                   const struct lane *lane) {
    struct cache *cache = manager_cache_at(manager, allocation->start);
    if (!allocation->is_sparse) {
        history_add_death(cache->history, &pieces_find(&cache->pieces, allocation->start)->usage);
    }
    if (lane == NULL) {
        lifetimes_forget(manager, allocation->start, allocation->end);
    } else if (actor != NULL) {
        lifetimes_add_ghost(manager, actor, allocation->start, allocation->end);
    }
    cache_free(cache, allocation, lane != NULL ? (const void *)lane : &nobody);
}

static bool bring_to_device(struct manager *manager, struct cache *cache, struct page *page,
                            struct wait *wait) {
    while (page_is_on(page, TIER_HOST)) {
        enum progress progress = page_is_moving(page)                ? PROGRESS_LATER
                                 : cache->pages.policy_state != NULL ? supply_fetch(cache, page, 1)
                                                                     : PROGRESS_NEVER;
        if (progress == PROGRESS_NEVER ||
            (progress == PROGRESS_LATER && !manager_wait(manager, wait))) {
            return false;
        }
    }
    return true;
}

bool allocate_bring_home(struct manager *manager, struct cache *cache, uint64_t start,
                         uint64_t end) {
    struct wait wait = {0};
    manager_poll(manager);
    FOR_EACH_PAGE (page, &cache->pages, start, end) {
        if (!bring_to_device(manager, cache, page, &wait) || !pages_map(&cache->pages, page)) {
            return false;
        }
    }
    return true;
}

enum status allocate_pin(struct manager *manager, struct allocation *allocation) {
    uint64_t old_end = allocation->pinned_end;
    if (old_end == allocation->end) {
        return STATUS_OK;
    }
    struct cache *cache = manager_cache_at(manager, allocation->start);
    cache_pin(cache, allocation, allocation->end);
    if (!allocate_bring_home(manager, cache, allocation->start, allocation->end)) {
        cache_pin(cache, allocation, old_end);
        return STATUS_NO_MEMORY;
    }
    return STATUS_OK;
}

bool allocate_shed(struct manager *manager, struct cache *cache) {
    struct wait wait = {0};
    manager_poll(manager);
    cache_reclaim_vacant(cache, ALL_PAGES);
    enum progress progress = supply_shed(cache);
    while (progress == PROGRESS_LATER && manager_wait(manager, &wait)) {
        progress = supply_shed(cache);
    }
    return progress == PROGRESS_MADE;
}

void allocate_tidy(struct manager *manager, struct cache *cache, bool brings_home) {
    struct pages *pages = &cache->pages;
    struct wait wait = {0};
    manager_poll(manager);
    cache_reclaim_vacant(cache, ALL_PAGES);
    /* Well under the limit, so that a job that hovers around it does not fetch at every free. */
    while (brings_home && pages->lists[PAGES_ON_HOST] != NULL &&
           pages->backed <= frames_capacity(&pages->frames, TIER_DEVICE) * UINT64_C(9) / 10 &&
           timeline_allows_remap(&manager->timeline) &&
           bring_to_device(manager, cache, pages->lists[PAGES_ON_HOST], &wait)) {
    }
    cache_trim(cache);
}
