#include "core/pager/memory/space.h"

#include <stdlib.h>
#include <utlist.h>

static enum readiness readiness(const void *context, uint32_t number) {
    const struct pages *pages = &((const struct space *)context)->pages;
    const struct page *page = &pages->table[number];
    if (page->holds > 0 || page->target != NULL) {
        return PAGE_HELD;
    }
    return pages_may_move(pages, page) ? PAGE_READY : PAGE_BUSY;
}

static uint32_t live_pages_at(const void *context, uint64_t time) {
    return *history_live_pages(((const struct space *)context)->history, time);
}

struct space *space_create(struct space_setup setup) {
    struct space *space = calloc(1, sizeof *space);
    if (space == NULL) {
        return NULL;
    }
    const struct gpu *gpu = setup.timeline->gpu;
    uint64_t limits_bytes = setup.device_budget->limit_bytes + setup.host_budget->limit_bytes;
    uint64_t most_bytes = setup.device_budget->limit_bytes + budget_most_bytes(setup.host_budget);
    uint64_t page_count = MAX(setup.address_factor * (limits_bytes / setup.page_bytes + 1),
                              2 * (most_bytes / setup.page_bytes));
    struct pages *pages = &space->pages;
    *pages = (struct pages){
        .timeline = setup.timeline,
        .shift = (unsigned)__builtin_ctzll(setup.page_bytes),
        .table = page_count < NO_PAGE ? calloc(page_count, sizeof *pages->table) : NULL,
        .policy = setup.policy,
        .view = {.page_count = (uint32_t)page_count,
                 .page_bytes = setup.page_bytes,
                 .space = space,
                 .readiness = readiness,
                 .live_pages_at = live_pages_at},
    };
    space->extents.pages = space->migrator.pages = space->hints.pages = pages;
    space->migrator.on_copy = setup.listeners.on_copy;
    space->migrator.stopwatch.timeline = setup.timeline;
    space->migrator.stopwatch.device = setup.device;
    space->migrator.stopwatch.listener = setup.listeners.on_span;
    space->history = history_create();
    if (setup.policy->create != NULL) {
        pages->policy_state = setup.policy->create(&pages->view);
    }
    if (pages->table == NULL || space->history == NULL ||
        (setup.policy->create != NULL && pages->policy_state == NULL) ||
        !frames_init(&pages->frames, gpu, setup.device, setup.page_bytes, setup.device_budget,
                     setup.host_budget) ||
        !gpu->reserve(page_count * setup.page_bytes, setup.page_bytes, &pages->start) ||
        !arena_init(&space->arena, pages->start, page_count * setup.page_bytes)) {
        space_destroy(space);
        return NULL;
    }
    return space;
}

void space_destroy(struct space *space) {
    struct pages *pages = &space->pages;
    arena_destroy(&space->arena);
    if (pages->start != 0) {
        pages->timeline->gpu->unreserve(pages->start,
                                        pages->view.page_count * pages->view.page_bytes);
    }
    frames_destroy(&pages->frames);
    if (pages->policy_state != NULL) {
        pages->policy->destroy(pages->policy_state);
    }
    free((void *)pages->table);
    free(space->history);
    free(space);
}

bool space_under_pressure(struct space *space) {
    struct pages *pages = &space->pages;
    pages->view.capacity = frames_capacity(&pages->frames, TIER_DEVICE);
    bool overflows = pages->counts[PAGES_ON_HOST] > 0 || pages->backed > pages->view.capacity;
    return (overflows && pages->policy_state != NULL) || pages->counts[PAGES_UNMAPPED] > 0 ||
           !migrator_is_idle(&space->migrator);
}

uint64_t space_held_bytes(const struct space *space) {
    return space->pages.frames.tiers[TIER_DEVICE].count * space->pages.view.page_bytes;
}

uint64_t space_live_bytes(const struct space *space) {
    const struct pages *pages = &space->pages;
    uint64_t bytes = 0;
    for (const struct page *page = pages->table; page < pages->table + pages->high_water; page++) {
        bytes += page_is_on(page, TIER_DEVICE) ? MIN(page->live_bytes, pages->view.page_bytes) : 0;
    }
    return bytes;
}

struct allocation *space_reservation_at(const struct space *space, uint64_t address) {
    struct allocation *allocation = NULL;
    DL_FOREACH (space->allocations, allocation) {
        if (allocation->is_sparse && address - allocation->start < allocation->size_bytes) {
            break;
        }
    }
    return allocation;
}

uint32_t space_unbacked(const struct space *space, uint64_t start, uint64_t end) {
    uint32_t count = 0;
    FOR_EACH_PAGE (page, &space->pages, start, end) {
        count += page->frame == NULL || !page->mapped;
    }
    return count;
}

/* A new page on the host will soon trade its frame for one on the device, so it is not mapped
 * unless running work, a capture, or a policy that never moves it calls for that. */
static bool back_page(struct pages *pages, const struct page *page) {
    bool maps_host = pages->policy_state == NULL || !timeline_allows_remap(pages->timeline);
    if (page->frame != NULL) {
        return (!maps_host && page_is_on(page, TIER_HOST)) || pages_map(pages, page);
    }
    for (enum tier tier = 0; tier < TIERS; tier++) {
        struct frame *frame = frames_take(&pages->frames, tier);
        if (frame != NULL && pages_back(pages, page, frame, tier == TIER_DEVICE || maps_host)) {
            return true;
        }
        if (frame != NULL) {
            frames_give(&pages->frames, frame);
        }
    }
    return false;
}

static bool back_range(struct pages *pages, uint64_t start, uint64_t end) {
    uint64_t needed = 0;
    FOR_EACH_PAGE (page, pages, start, end) {
        needed += page->frame == NULL;
    }
    if (needed > (uint64_t)frames_available(&pages->frames, TIER_DEVICE) +
                     frames_available(&pages->frames, TIER_HOST)) {
        return false;
    }
    FOR_EACH_PAGE (page, pages, start, end) {
        if (!back_page(pages, page)) {
            return false;
        }
    }
    return true;
}

struct allocation *space_add_allocation(struct space *space, struct block *block,
                                        uint64_t size_bytes) {
    struct allocation *allocation = malloc(sizeof *allocation);
    if (allocation != NULL) {
        *allocation = (struct allocation){.start = block->start,
                                          .end = block->start,
                                          .size_bytes = size_bytes,
                                          .block = block,
                                          .is_sparse = true,
                                          .id = ++space->last_allocation_id,
                                          .born_ns = space->pages.timeline->gpu->now_ns()};
        DL_APPEND(space->allocations, allocation);
    }
    return allocation;
}

bool space_back(struct space *space, struct allocation *allocation, uint64_t start, uint64_t end) {
    struct pages *pages = &space->pages;
    uint32_t backed_before = pages->backed;
    uint64_t old_end = allocation->end;
    if (!back_range(pages, start, end) ||
        (end > old_end && !extents_extend(&space->extents, allocation, end))) {
        return false;
    }
    if (start < old_end) {
        extents_assign(&space->extents, start, MIN(end, old_end), EXTENT_PLAIN);
    }
    FOR_EACH_PAGE (page, pages, start, end) {
        pages_join_allocation(pages, page);
    }
    space->allocated_bytes += end - start;
    space->allocations_made++;
    space->allocations_reusing += pages->backed == backed_before;
    space->newly_backed_bytes += (pages->backed - backed_before) * pages->view.page_bytes;
    space->most_pages_in_use =
        MAX(space->most_pages_in_use, pages->backed - pages->counts[PAGES_VACANT]);
    return true;
}

static void leave_pages(struct space *space, uint64_t start, uint64_t end) {
    struct pages *pages = &space->pages;
    hints_remove_all(&space->hints, start, end);
    FOR_EACH_PAGE (page, pages, start, end) {
        pages_leave_allocation(pages, page);
    }
    space->allocated_bytes -= end - start;
}

void space_unback(struct space *space, uint64_t start, uint64_t end) {
    extents_assign(&space->extents, start, end, EXTENT_FREED);
    leave_pages(space, start, end);
}

void space_pin(struct space *space, struct allocation *allocation, uint64_t end) {
    struct pages *pages = &space->pages;
    uint64_t old_end = allocation->pinned_end;
    allocation->pinned_end = end;
    FOR_EACH_PAGE (page, pages, allocation->start, MAX(end, old_end)) {
        int sign = (pages_address(pages, page) < end) - (pages_address(pages, page) < old_end);
        if (sign != 0) {
            pages_pin(pages, page, sign);
        }
    }
}

void space_free(struct space *space, struct allocation *allocation, uint64_t owner) {
    extents_remove_allocation(&space->extents, allocation);
    if (allocation->pinned_end != 0) {
        space_pin(space, allocation, 0);
    }
    if (!allocation->is_sparse) {
        leave_pages(space, allocation->start, allocation->end);
    }
    struct block *block = allocation->block;
    if (owner != ANYBODY) {
        arena_give(&space->arena, block, owner, space->pages.timeline->seq);
    } else {
        arena_give(&space->arena, block, block->owner, block->free_seq);
    }
    DL_DELETE(space->allocations, allocation);
    free(allocation);
}

void space_reclaim_vacant(struct space *space, uint32_t most) {
    struct pages *pages = &space->pages;
    const struct page *page = NULL;
    const struct page *next = NULL;
    DL_FOREACH_SAFE2 (pages->lists[PAGES_VACANT], page, next, links[PAGES_VACANT].next) {
        if (most > 0 && page->holds == 0 && page->pins == 0 && pages_may_move(pages, page)) {
            most -= pages_unback(pages, page);
        }
    }
}

void space_trim(struct space *space) {
    struct pages *pages = &space->pages;
    if (timeline_allows_remap(pages->timeline)) {
        bool overflows = pages->counts[PAGES_ON_HOST] > 0;
        frames_trim(&pages->frames, TIER_HOST, overflows ? SPARE_FRAMES : 0);
        if (!overflows) {
            frames_trim(&pages->frames, TIER_DEVICE, 0);
        }
    }
}

bool space_map_all(struct space *space) {
    struct pages *pages = &space->pages;
    while (pages->lists[PAGES_UNMAPPED] != NULL) {
        if (!pages_map(pages, pages->lists[PAGES_UNMAPPED])) {
            return false;
        }
    }
    return true;
}
