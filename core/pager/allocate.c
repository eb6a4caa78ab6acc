/* The entry points that allocate and free memory. An allocation takes addresses from the space's
 * arena and a frame for each page, and may wait for queued work to release frames. If it fails for
 * lack of memory, the pager gathers every frame that it can and tries once more. */
#include "core/pager/liveness/lifetimes.h"
#include "core/pager/migrate/stages.h"
#include "core/pager/pager.h"
#include "core/pager/placement/waiting.h"

#define LARGE_ALIGNMENT (2 * MIB)

/* A long wait lasts this many times the usual deadline. */
enum { LONG_WAIT_DEADLINES = 15 };

static struct block *take_block(struct pager *pager, struct space *space,
                                struct allocation_request request) {
    /* A sparse allocation shares no page with another allocation. */
    uint64_t page_bytes = space->pages.view.page_bytes;
    uint64_t size_bytes =
        ROUND_UP(request.size_bytes, request.is_sparse ? page_bytes : ARENA_ALIGNMENT);
    uint64_t alignment = request.is_sparse ? page_bytes
                         : size_bytes >= LARGE_ALIGNMENT && request.tracker == NULL
                             ? LARGE_ALIGNMENT
                             : ARENA_ALIGNMENT;
    struct block *block = request.tracker != NULL ? arena_take(&space->arena, size_bytes, alignment,
                                                               request.tracker->id)
                                                  : NULL;
    if (block == NULL) {
        space_open_graced(space);
        if (space->arena.owned != NULL) {
            wait_poll(pager);
            arena_settle(&space->arena, pager->timeline.done_seq);
        }
        block = arena_take(&space->arena, size_bytes, alignment, ANYBODY);
    }
    space->has_sparse_allocations |= request.is_sparse;
    if (block == NULL && space->has_sparse_allocations &&
        (request.is_sparse ||
         size_bytes <= pager_device_facts(pager, request.device).unused_bytes) &&
        space_grow(space, size_bytes)) {
        block = arena_take(&space->arena, size_bytes, alignment, ANYBODY);
    }
    return block;
}

/* Tries to make enough device frames available for the range, so that its new pages need not go to
 * the host. The card's free memory is measured again, and vacant pages give up their frames. A job
 * that fits waits for the work that still uses the vacant pages, as it would with the driver's own
 * pool. */
static void find_device_frames_unlocking(struct pager *pager, struct space *space,
                                         struct range range, struct wait *wait) {
    struct pages *pages = &space->pages;
    struct frames *frames = &pages->frames;
    uint32_t needed = 0;
    FOR_EACH_PAGE (page, pages, range.start, range.end) {
        needed += page->frame == NULL;
    }
    if (needed <= frames->tiers[TIER_DEVICE].unused_count) {
        return;
    }
    pager_review_device_limit(pager, frames->device, 0);
    if (needed > frames_available(frames, TIER_DEVICE) && pages->counts[PAGES_VACANT] > 0) {
        wait_poll(pager);
        while (space_reclaim_vacant(
                   space, (uint32_t)saturating_sub(needed, frames_available(frames, TIER_DEVICE)),
                   range) > 0 &&
               !space_overflows(space) && wait_unlocking(pager, wait)) {
        }
    }
    if (needed > frames_available(frames, TIER_DEVICE)) {
        pager_review_device_limit(pager, frames->device,
                                  pager->charged_bytes[frames->device] +
                                      ((uint64_t)(pages->backed + needed) << pages->shift));
    }
}

static enum status try_back_unlocking(struct pager *pager, struct space *space,
                                      struct allocation *allocation, uint64_t start, uint64_t end,
                                      struct wait *wait) {
    find_device_frames_unlocking(pager, space, (struct range){.start = start, .end = end}, wait);
    if (space_unbacked(space, start, end) > 0 && !wait_until_mappable_unlocking(pager, wait)) {
        return STATUS_BLOCKED;
    }
    bool may_pin = !space->awaits_drop && space_unbacked(space, start, end) >
                                              frames_available(&space->pages.frames, TIER_DEVICE);
    uint64_t span = may_pin ? stages_start_timing_host(&space->migrator, SPAN_PINNING) : 0;
    bool is_backed = space_back(space, allocation, start, end);
    stages_stop_timing_host(&space->migrator, span);
    return is_backed ? STATUS_OK : STATUS_NO_MEMORY;
}

static enum status try_allocate_unlocking(struct pager *pager, struct space *space,
                                          struct allocation_request request, struct wait *wait,
                                          uint64_t *address) {
    struct block *block = take_block(pager, space, request);
    struct allocation *allocation =
        block != NULL ? space_add_allocation(space, block, request.size_bytes) : NULL;
    if (allocation == NULL) {
        if (block != NULL) {
            arena_give(&space->arena, block, block->owner, block->free_seq);
        }
        return STATUS_NO_MEMORY;
    }
    enum status status = request.is_sparse ? STATUS_OK
                                           : try_back_unlocking(pager, space, allocation,
                                                                block->start, block->end, wait);
    if (status == STATUS_OK) {
        allocation->is_sparse = request.is_sparse;
        allocation->owner = request.owner;
        *address = allocation->start;
    } else {
        space_free(space, allocation, ANYBODY);
    }
    return status;
}

/* The last resort before an allocation fails. Waits for the queued work and the moves that keep
 * frames or addresses in use, and reclaims the frames. Other devices also release their unused host
 * frames, since all devices share the host budget. */
static void gather_frames_unlocking(struct pager *pager, struct space *asking, struct wait *wait) {
    uint64_t seq = pager->timeline.seq;
    pager_review_host_limit(pager);
    lifetimes_forget_unallocated(pager);
    wait_poll(pager);
    FOR_EACH_SPACE (space, pager) {
        space_forget_orphans(space);
        while ((!migrator_is_idle(&space->migrator) ||
                (pager->timeline.done_seq < seq &&
                 (space->pages.counts[PAGES_VACANT] > 0 || space->arena.owned != NULL))) &&
               wait_unlocking(pager, wait)) {
        }
        space_reclaim_vacant(space, ALL_PAGES, NO_RANGE);
        frames_forget_refusals(&space->pages.frames);
        if (space != asking && timeline_allows_remap(&pager->timeline)) {
            space_map_all(space);
            frames_trim(&space->pages.frames, TIER_HOST, 0);
        }
    }
}

enum status pager_allocate_unlocking(struct pager *pager, struct allocation_request request,
                                     uint64_t *address) {
    ASSERT_LOCKED();
    struct space *space = pager->spaces[request.device];
    const struct policy_view *view = &space->pages.view;
    if (request.size_bytes > view->page_count * view->page_bytes) {
        return STATUS_NO_MEMORY;
    }
    struct wait wait = {
        .timeout_ns = request.waits_long ? LONG_WAIT_DEADLINES * pager->setup.deadline_ns : 0};
    enum status status = try_allocate_unlocking(pager, space, request, &wait, address);
    if (status == STATUS_NO_MEMORY) {
        gather_frames_unlocking(pager, space, &wait);
        status = try_allocate_unlocking(pager, space, request, &wait, address);
    }
    if (status == STATUS_NO_MEMORY) {
        pager_decay_now_unlocking(pager, request.device, DECAY_ALL);
    }
    return status;
}

bool pager_claim_room(struct pager *pager, int device, uint64_t size_bytes) {
    ASSERT_LOCKED();
    struct space *space = pager->spaces[device];
    uint64_t page_count = ROUND_UP(size_bytes, space->pages.view.page_bytes) >> space->pages.shift;
    return space_claim_room(space, saturating_sub(page_count, space->pages.counts[PAGES_VACANT]));
}

enum status pager_back_unlocking(struct pager *pager, uint64_t start, uint64_t end) {
    ASSERT_LOCKED();
    struct space *space = space_at(pager, start);
    struct allocation *allocation = space_sparse_at(space, start);
    struct wait wait = {.timeout_ns = LONG_WAIT_DEADLINES * pager->setup.deadline_ns};
    enum status status = try_back_unlocking(pager, space, allocation, start, end, &wait);
    if (status == STATUS_NO_MEMORY) {
        gather_frames_unlocking(pager, space, &wait);
        status = try_back_unlocking(pager, space, allocation, start, end, &wait);
    }
    /* Map the pages even though unbounded work is unfinished. The program asked for a mapping here,
     * and without memshim would have made the same driver calls itself. */
    if (status == STATUS_BLOCKED) {
        status = space_back(space, allocation, start, end) ? STATUS_OK : STATUS_NO_MEMORY;
    }
    return status;
}

/* Keeps live the pages that graphs may use (safety rule 7 in docs/architecture.md). This memory is
 * being freed only because memshim had the framework empty its cache, so the program's graphs may
 * go on using it. */
static void keep_for_graphs(struct space *space, uint64_t start, uint64_t end) {
    if (!space->is_drop_natural && start < end) {
        FOR_EACH_PAGE (page, &space->pages, start, end) {
            pages_orphan(&space->pages, page, true);
        }
    }
}

void pager_unback(struct pager *pager, uint64_t start, uint64_t end, enum free_cause cause) {
    ASSERT_LOCKED();
    struct space *space = space_at(pager, start);
    if (cause == FREE_BY_CACHE_DROP) {
        keep_for_graphs(space, start, end);
    } else {
        lifetimes_forget(pager, start, end);
    }
    space_unback(space, start, end);
}

void pager_free(struct pager *pager, uint64_t start, struct thread_state *thread,
                const struct tracker *tracker, enum free_cause cause) {
    ASSERT_LOCKED();
    struct space *space = space_at(pager, start);
    struct allocation *allocation = allocation_at(pager, start);
    allocation = allocation != NULL ? allocation : space_sparse_at(space, start);
    ASSERT(allocation->start == start);
    if (!allocation->is_sparse) {
        history_add_death(space->history, &extents_find(&space->extents, allocation->start)->usage);
    }
    if (tracker == NULL && cause == FREE_BY_CACHE_DROP) {
        keep_for_graphs(space, allocation->start, allocation->end);
        space_free(space, allocation, IN_GRACE);
        return;
    }
    if (tracker == NULL) {
        lifetimes_forget(pager, allocation->start, allocation->end);
    } else if (thread != NULL) {
        lifetimes_defer_free(pager, thread, allocation->start, allocation->end, true);
    }
    space_free(space, allocation, tracker != NULL ? tracker->id : NOBODY);
}

bool pager_cede(struct pager *pager, uint64_t address, bool is_ceded) {
    ASSERT_LOCKED();
    struct space *space = space_at(pager, address);
    ASSERT(space != NULL);
    const struct allocation *sparse = space_sparse_at(space, address);
    const struct block *block = sparse->block;
    if (is_ceded) {
        wait_poll(pager);
        space_reclaim_vacant(space, ALL_PAGES, NO_RANGE);
        FOR_EACH_PAGE (page, &space->pages, block->start, block->end) {
            if (page->frame != NULL) {
                return false;
            }
        }
    }
    FOR_EACH_PAGE (page, &space->pages, block->start, block->end) {
        pages_cede(page, is_ceded);
    }
    return true;
}

void pager_forget_pool_frees(struct pager *pager) {
    ASSERT_LOCKED();
    lifetimes_forget_unallocated(pager);
}
