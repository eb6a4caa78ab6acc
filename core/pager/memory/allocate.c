#include "core/pager/memory/allocate.h"

#define LARGE_ALIGNMENT (2 * MIB)

enum { PATIENCE_DEADLINES = 15 };

/* Owns freed addresses that no stream may reuse before the work queued so far is done. */
static const char nobody;

static struct block *take_block(struct pager *pager, struct space *space, struct request request) {
    uint64_t size_bytes = ROUND_UP(request.size_bytes, ARENA_ALIGNMENT);
    uint64_t alignment = size_bytes >= LARGE_ALIGNMENT && request.tracker == NULL ? LARGE_ALIGNMENT
                                                                                  : ARENA_ALIGNMENT;
    struct block *block = request.tracker != NULL
                              ? arena_take(&space->arena, size_bytes, alignment, request.tracker)
                              : NULL;
    if (block == NULL) {
        if (space->arena.owned != NULL) {
            pager_poll(pager);
            arena_settle(&space->arena, pager->timeline.done_seq);
        }
        block = arena_take(&space->arena, size_bytes, alignment, NULL);
    }
    return block;
}

static enum status try_back(struct pager *pager, struct space *space, struct allocation *allocation,
                            uint64_t start, uint64_t end, struct wait *wait) {
    if (space_unbacked(space, start, end) > 0 && !pager_wait_until_mappable(pager, wait)) {
        return STATUS_BLOCKED;
    }
    return space_back(space, allocation, start, end) ? STATUS_OK : STATUS_NO_MEMORY;
}

static enum status try_allocate(struct pager *pager, struct space *space, struct request request,
                                struct wait *wait, struct allocation **made) {
    struct block *block = take_block(pager, space, request);
    struct allocation *allocation =
        block != NULL ? space_add_allocation(space, block, request.size_bytes) : NULL;
    if (allocation == NULL) {
        if (block != NULL) {
            arena_give(&space->arena, block, block->owner, block->free_seq);
        }
        return STATUS_NO_MEMORY;
    }
    enum status status = request.is_sparse
                             ? STATUS_OK
                             : try_back(pager, space, allocation, block->start, block->end, wait);
    if (status == STATUS_OK) {
        allocation->is_sparse = request.is_sparse;
        *made = allocation;
    } else {
        space_free(space, allocation, NULL);
    }
    return status;
}

/* Frees every frame that only queued work or a move keeps from being free. */
static void gather_frames(struct pager *pager, struct space *asking, struct wait *wait) {
    uint64_t seq = pager->timeline.seq;
    pager_review_host_limit(pager);
    pager_poll(pager);
    FOR_EACH_SPACE(space, pager) {
        while ((!migrator_is_idle(&space->migrator) ||
                (pager->timeline.done_seq < seq &&
                 (space->pages.counts[PAGES_VACANT] > 0 || space->arena.owned != NULL))) &&
               pager_wait(pager, wait)) {
        }
        space_reclaim_vacant(space, ALL_PAGES);
        frames_forget_refusals(&space->pages.frames);
        if (space != asking && timeline_allows_remap(&pager->timeline)) {
            frames_trim(&space->pages.frames, TIER_HOST, 0);
        }
    }
}

enum status allocate_memory(struct pager *pager, struct space *space, struct request request,
                            struct allocation **allocation) {
    const struct policy_view *view = &space->pages.view;
    if (request.size_bytes > view->page_count * view->page_bytes) {
        return STATUS_NO_MEMORY;
    }
    struct wait wait = {.patience_ns =
                            request.patient ? PATIENCE_DEADLINES * pager->deadline_ns : 0};
    enum status status = try_allocate(pager, space, request, &wait, allocation);
    if (status == STATUS_NO_MEMORY) {
        gather_frames(pager, space, &wait);
        status = try_allocate(pager, space, request, &wait, allocation);
    }
    if (status == STATUS_NO_MEMORY) {
        allocate_tidy(pager, space, false);
    }
    return status;
}

enum status allocate_back(struct pager *pager, struct allocation *allocation, uint64_t start,
                          uint64_t end) {
    struct space *space = pager_space_at(pager, start);
    struct wait wait = {.patience_ns = PATIENCE_DEADLINES * pager->deadline_ns};
    enum status status = try_back(pager, space, allocation, start, end, &wait);
    if (status == STATUS_NO_MEMORY) {
        gather_frames(pager, space, &wait);
        status = try_back(pager, space, allocation, start, end, &wait);
    }
    /* The program asked for a mapping here, and would have made these calls itself. */
    if (status == STATUS_BLOCKED) {
        status = space_back(space, allocation, start, end) ? STATUS_OK : STATUS_NO_MEMORY;
    }
    return status;
}

void allocate_unback(struct pager *pager, uint64_t start, uint64_t end) {
    lifetimes_forget(pager, start, end);
    space_unback(pager_space_at(pager, start), start, end);
}

void allocate_free(struct pager *pager, struct allocation *allocation, struct thread_state *thread,
                   const struct tracker *tracker) {
    struct space *space = pager_space_at(pager, allocation->start);
    if (!allocation->is_sparse) {
        history_add_death(space->history, &extents_find(&space->extents, allocation->start)->usage);
    }
    if (tracker == NULL) {
        lifetimes_forget(pager, allocation->start, allocation->end);
    } else if (thread != NULL) {
        lifetimes_defer_free(pager, thread, allocation->start, allocation->end);
    }
    space_free(space, allocation, tracker != NULL ? (const void *)tracker : &nobody);
}

static bool bring_to_device(struct pager *pager, struct space *space, struct page *page,
                            struct wait *wait) {
    while (page_is_on(page, TIER_HOST)) {
        enum progress progress = page_is_moving(page)                ? PROGRESS_LATER
                                 : space->pages.policy_state != NULL ? reclaim_fetch(space, page, 1)
                                                                     : PROGRESS_NEVER;
        if (progress == PROGRESS_NEVER ||
            (progress == PROGRESS_LATER && !pager_wait(pager, wait))) {
            return false;
        }
    }
    return true;
}

bool allocate_bring_home(struct pager *pager, struct space *space, uint64_t start, uint64_t end) {
    struct wait wait = {0};
    pager_poll(pager);
    FOR_EACH_PAGE (page, &space->pages, start, end) {
        if (!bring_to_device(pager, space, page, &wait) || !pages_map(&space->pages, page)) {
            return false;
        }
    }
    return true;
}

enum status allocate_pin(struct pager *pager, struct allocation *allocation) {
    uint64_t old_end = allocation->pinned_end;
    if (old_end == allocation->end) {
        return STATUS_OK;
    }
    struct space *space = pager_space_at(pager, allocation->start);
    space_pin(space, allocation, allocation->end);
    if (!allocate_bring_home(pager, space, allocation->start, allocation->end)) {
        space_pin(space, allocation, old_end);
        return STATUS_NO_MEMORY;
    }
    return STATUS_OK;
}

bool allocate_shed(struct pager *pager, struct space *space) {
    struct wait wait = {0};
    pager_poll(pager);
    space_reclaim_vacant(space, ALL_PAGES);
    enum progress progress = reclaim_shed(space);
    while (progress == PROGRESS_LATER && pager_wait(pager, &wait)) {
        progress = reclaim_shed(space);
    }
    return progress == PROGRESS_MADE;
}

void allocate_tidy(struct pager *pager, struct space *space, bool brings_home) {
    struct pages *pages = &space->pages;
    struct wait wait = {0};
    pager_poll(pager);
    space_reclaim_vacant(space, ALL_PAGES);
    /* Well under the limit, so that a job that hovers around it does not fetch at every free. */
    while (brings_home && pages->lists[PAGES_ON_HOST] != NULL &&
           pages->backed <= frames_capacity(&pages->frames, TIER_DEVICE) * UINT64_C(9) / 10 &&
           timeline_allows_remap(&pager->timeline) &&
           bring_to_device(pager, space, pages->lists[PAGES_ON_HOST], &wait)) {
    }
    space_trim(space);
}
