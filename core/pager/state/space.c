#include "core/pager/state/space.h"

#include <stdlib.h>
#include <utlist.h>

/* How much address space a device gets, as multiples of the sum of the device and host limits. The
 * first range is large enough that fragmentation never exhausts it. Later ranges are added for
 * sparse allocations, of which PyTorch makes two for each stream. Until then, the later ranges cost
 * only a part of the page table that is never touched. */
enum { FIRST_ADDRESS_FACTOR = 4, LATER_ADDRESS_FACTOR = 384, MOST_LATER_PAGES = 1 << 22 };

static enum readiness readiness(const void *context, uint32_t number) {
    const struct pages *pages = &((const struct space *)context)->pages;
    const struct page *page = &pages->table[number];
    if (page->holds > 0 || page->target != NULL || page_is_in_collective(page)) {
        return PAGE_HELD;
    }
    return pages_may_move(pages, page) ? PAGE_READY : PAGE_BUSY;
}

/* Implements policy_view.predict_again. A page that the last step did not use gets no prediction,
 * because the uses of a tensor say nothing about a part of it that went unused. */
static struct page_facts predict_again(const void *context, uint32_t number) {
    const struct space *space = context;
    const struct page *page = &space->pages.table[number];
    const struct policy_view *view = &space->pages.view;
    bool is_in_use = view->now - page->last_use <= view->period;
    pages_expect(page, is_in_use ? extents_next_use(&space->extents, page) : (struct next_use){0});
    return pages_facts(&space->pages, page);
}

static struct past_launch past_launch(const void *context, uint64_t time) {
    const struct recorded_launch *launch =
        history_launch(((const struct space *)context)->history, time);
    return launch != NULL ? launch->past : (struct past_launch){0};
}

/* Each new region at least doubles the address space, if the page table has room, so that there are
 * few regions. */
bool space_grow(struct space *space, uint64_t size_bytes) {
    struct pages *pages = &space->pages;
    const struct gpu *gpu = pages->timeline->gpu;
    uint32_t first = pages->region_count > 0 ? pages->regions[pages->region_count - 1].end : 0;
    uint64_t needed = ROUND_UP(size_bytes, pages->view.page_bytes) >> pages->shift;
    uint64_t count = MIN(MAX(needed, first), pages->view.page_count - first);
    struct region region = {0, count << pages->shift, first, (uint32_t)(first + count)};
    if (count < needed || pages->region_count == MOST_REGIONS ||
        !gpu->reserve(region.size_bytes, pages->view.page_bytes, &region.start)) {
        return false;
    }
    if (!arena_add(&space->arena, region.start, region.size_bytes)) {
        gpu->unreserve(region.start, region.size_bytes);
        return false;
    }
    pages->regions[pages->region_count++] = region;
    return true;
}

static void destroy(struct space *space) {
    struct pages *pages = &space->pages;
    arena_destroy(&space->arena);
    FOR_EACH_REGION (region, pages) {
        pages->timeline->gpu->unreserve(region->start, region->size_bytes);
    }
    frames_destroy(&pages->frames);
    if (pages->policy_state != NULL) {
        pages->policy->destroy(pages->policy_state);
    }
    free((void *)pages->table);
    free(space->history);
    free(space);
}

struct space *space_create(struct space_setup setup) {
    struct space *space = calloc(1, sizeof *space);
    if (space == NULL) {
        return NULL;
    }
    const struct gpu *gpu = setup.timeline->gpu;
    uint64_t device_bytes = budget_most_bytes(setup.device_budget);
    uint64_t limit_pages = (device_bytes + setup.host_budget->limit_bytes) / setup.page_bytes + 1;
    uint64_t most_pages = (device_bytes + budget_most_bytes(setup.host_budget)) / setup.page_bytes;
    uint64_t first_pages = MAX(FIRST_ADDRESS_FACTOR * limit_pages, 2 * most_pages);
    uint64_t page_count = first_pages + MIN(LATER_ADDRESS_FACTOR * limit_pages, MOST_LATER_PAGES);
    struct pages *pages = &space->pages;
    *pages = (struct pages){
        .timeline = setup.timeline,
        .shift = (unsigned)__builtin_ctzll(setup.page_bytes),
        .table = page_count < NO_PAGE ? calloc(page_count, sizeof *pages->table) : NULL,
        .policy = setup.policy,
        .view = {.page_count = (uint32_t)page_count,
                 .page_bytes = setup.page_bytes,
                 .queue_pages = (uint32_t)MAX(2, QUEUE_BYTES / setup.page_bytes),
                 .space = space,
                 .readiness = readiness,
                 .predict_again = predict_again,
                 .past_launch = past_launch},
    };
    space->extents.pages = space->migrator.pages = space->hints.pages = pages;
    space->migrator.on_copy = setup.listeners.on_copy;
    space->migrator.stopwatch.timeline = setup.timeline;
    space->migrator.stopwatch.device = setup.device;
    space->migrator.stopwatch.listener = setup.listeners.on_span;
    space->migrator.stopwatch.step_listener = setup.listeners.on_step;
    space->collectives.timeline = setup.timeline;
    space->history = history_create();
    space->pace = (struct pace){.history = space->history, .view = &pages->view};
    space->migrator.stopwatch.pace = &space->pace;
    space->migrator.stopwatch.slowdown = &space->slowdown;
    if (setup.policy->create != NULL) {
        pages->policy_state = setup.policy->create(&pages->view);
    }
    if (pages->table == NULL || space->history == NULL ||
        (setup.policy->create != NULL && pages->policy_state == NULL) ||
        !frames_init(&pages->frames, gpu, setup.device, setup.page_bytes, setup.device_budget,
                     setup.host_budget) ||
        !space_grow(space, first_pages * setup.page_bytes)) {
        destroy(space);
        return NULL;
    }
    return space;
}

bool space_under_pressure(const struct space *space) {
    const struct pages *pages = &space->pages;
    /* While the space keeps host frames, the job is expected to overflow again. The space then
     * stays under pressure, so that the policy goes on following the step. */
    bool overflows = space_overflows(space) || pages->backed > pages->view.capacity ||
                     pages->frames.tiers[TIER_HOST].count > 0;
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

struct allocation *space_sparse_at(const struct space *space, uint64_t address) {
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

/* Gives a page a frame, on the device if possible. A new page on the host will soon trade its frame
 * for a device frame, so it is left unmapped unless remaps are not allowed now or the policy never
 * moves pages. Up to `cached_pages` unmapped pages, as many as the framework's cache holds, get
 * only a reservation. */
static bool back_page(struct pages *pages, const struct page *page, uint32_t cached_pages) {
    bool maps_host = pages->policy_state == NULL || !timeline_allows_remap(pages->timeline);
    if (page->frame != NULL) {
        return (!maps_host && page_is_on(page, TIER_HOST)) || pages_map(pages, page);
    }
    struct frames *frames = &pages->frames;
    bool may_reserve = !maps_host && frames->reservations < cached_pages;
    if (!may_reserve && !frames_cover_reservations(frames, cached_pages)) {
        return false;
    }
    for (enum tier tier = 0; tier < TIERS; tier++) {
        struct frame *frame =
            tier == TIER_HOST && may_reserve ? frames_reserve(frames) : frames_take(frames, tier);
        if (frame != NULL && pages_back(pages, page, frame, tier == TIER_DEVICE || maps_host)) {
            return true;
        }
        if (frame != NULL) {
            frames_give(&pages->frames, frame);
        }
    }
    return false;
}

bool space_claim_room(struct space *space, uint64_t page_count) {
    struct frames *frames = &space->pages.frames;
    uint64_t on_host = saturating_sub(page_count, frames_available(frames, TIER_DEVICE));
    return on_host == 0 || frames_claim_host(frames, (uint32_t)MIN(on_host, UINT32_MAX));
}

static bool back_range(struct space *space, uint64_t start, uint64_t end) {
    struct pages *pages = &space->pages;
    uint64_t cached_bytes = space->tensor_bytes > 0 || space->awaits_drop
                                ? saturating_sub(space->allocated_bytes, space->tensor_bytes)
                                : 0;
    uint64_t needed = 0;
    FOR_EACH_PAGE (page, pages, start, end) {
        needed += page->frame == NULL;
    }
    if (needed > (uint64_t)frames_available(&pages->frames, TIER_DEVICE) +
                     frames_available(&pages->frames, TIER_HOST) ||
        !space_claim_room(space, needed)) {
        return false;
    }
    FOR_EACH_PAGE (page, pages, start, end) {
        if (!back_page(pages, page, (uint32_t)(cached_bytes >> pages->shift))) {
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
    if (!back_range(space, start, end) ||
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
    space->most_backed = MAX(space->most_backed, pages->backed);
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

static bool *lock_mark(const struct pages *pages, const struct allocation *allocation,
                       const struct page *page) {
    return &allocation->locked_pages[page - pages_at(pages, allocation->start)];
}

static void mark_locked(struct pages *pages, const struct allocation *allocation,
                        const struct page *page, bool is_locked) {
    if (allocation->locked_pages != NULL && *lock_mark(pages, allocation, page) != is_locked) {
        *lock_mark(pages, allocation, page) = is_locked;
        pages_lock_on_device(pages, page, is_locked ? 1 : -1);
    }
}

void space_unback(struct space *space, uint64_t start, uint64_t end) {
    const struct allocation *allocation = extents_find(&space->extents, start)->allocation;
    extents_assign(&space->extents, start, end, EXTENT_ABSENT);
    FOR_EACH_PAGE (page, &space->pages, start, end) {
        if (page->allocations == 1) {
            mark_locked(&space->pages, allocation, page, false);
        }
    }
    leave_pages(space, start, end);
}

bool space_lock_on_device(struct space *space, struct allocation *allocation, uint64_t start,
                          uint64_t end) {
    struct pages *pages = &space->pages;
    if (allocation->locked_pages == NULL) {
        allocation->locked_pages =
            calloc((allocation->size_bytes >> pages->shift) + 2, sizeof(bool));
    }
    FOR_EACH_PAGE (page, pages, start, end) {
        mark_locked(pages, allocation, page, page->allocations > 0);
    }
    return allocation->locked_pages != NULL;
}

bool space_is_locked_on_device(const struct space *space, const struct allocation *allocation,
                               uint64_t start, uint64_t end) {
    FOR_EACH_PAGE (page, &space->pages, start, end) {
        if (allocation->locked_pages == NULL || !*lock_mark(&space->pages, allocation, page)) {
            return false;
        }
    }
    return true;
}

void space_set_lent(struct space *space, struct allocation *allocation, bool is_lent) {
    if (allocation->is_lent != is_lent) {
        allocation->is_lent = is_lent;
        FOR_EACH_PAGE (page, &space->pages, allocation->start, allocation->end) {
            pages_lock_on_device(&space->pages, page, is_lent ? 1 : -1);
        }
    }
}

void space_free(struct space *space, struct allocation *allocation, uint64_t owner) {
    space_set_lent(space, allocation, false);
    extents_remove_allocation(&space->extents, allocation);
    if (allocation->locked_pages != NULL) {
        FOR_EACH_PAGE (page, &space->pages, allocation->start, allocation->end) {
            mark_locked(&space->pages, allocation, page, false);
        }
        free(allocation->locked_pages);
    }
    if (!allocation->is_sparse) {
        leave_pages(space, allocation->start, allocation->end);
    }
    struct block *block = allocation->block;
    if (owner == IN_GRACE) {
        DL_APPEND(space->graced, block);
    } else if (owner != ANYBODY) {
        arena_give(&space->arena, block, owner, space->pages.timeline->seq);
    } else {
        arena_give(&space->arena, block, block->owner, block->free_seq);
    }
    DL_DELETE(space->allocations, allocation);
    free(allocation);
}

void space_forget_orphans(struct space *space) {
    struct pages *pages = &space->pages;
    for (const struct page *page = pages->table; page < pages->table + pages->high_water; page++) {
        pages_orphan(pages, page, false);
    }
}

void space_open_graced(struct space *space) {
    struct block *block = NULL;
    struct block *next = NULL;
    DL_FOREACH_SAFE (space->graced, block, next) {
        bool is_in_grace = false;
        uint64_t free_seq = 0;
        FOR_EACH_PAGE (page, &space->pages, block->start, block->end) {
            is_in_grace |= page->deferred_frees > 0 || page->is_orphaned;
            free_seq = MAX(free_seq, page->free_seq);
        }
        if (!is_in_grace) {
            DL_DELETE(space->graced, block);
            arena_give(&space->arena, block, NOBODY, free_seq);
        }
    }
}

uint32_t space_reclaim_vacant(struct space *space, uint32_t most, struct range spared) {
    struct pages *pages = &space->pages;
    uint32_t busy = 0;
    for (const struct page *page = pages->lists[PAGES_VACANT], *next = NULL;
         page != NULL && most > 0; page = next) {
        next = page->links[PAGES_VACANT].next;
        uint64_t address = pages_address(pages, page);
        if (page->holds > 0 || page->device_locks > 0 ||
            (address < spared.end && spared.start < address + pages->view.page_bytes)) {
            continue;
        }
        if (pages_may_move(pages, page)) {
            most -= pages_unback(pages, page);
        } else {
            busy++;
        }
    }
    return busy;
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
