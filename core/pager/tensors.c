/* The entry points for a framework's caching allocator: its tensor events (the notifications of
 * each allocation and free), and its cache.
 *
 * PyTorch keeps the memory of freed tensors until an allocation fails. A pager that never fails an
 * allocation would fill the host with freed tensors, although safety rule 9 (docs/architecture.md)
 * says that a job that fits pins next to nothing. So this file decides when the framework should be
 * made to empty its cache, and gives the frames that come free to the pages that wait for them. */
#include "core/pager/liveness/lifetimes.h"
#include "core/pager/pager.h"
#include "core/pager/placement/waiting.h"

#include <utlist.h>

void pager_tensor_born(struct pager *pager, uint64_t start, uint64_t size_bytes) {
    ASSERT_LOCKED();
    struct space *space = space_at(pager, start);
    if (space != NULL &&
        extents_assign(&space->extents, start, start + size_bytes, EXTENT_TENSOR)) {
        space->tensor_bytes += size_bytes;
        space->most_tensor_bytes = MAX(space->most_tensor_bytes, space->tensor_bytes);
        FOR_EACH_PAGE (page, &space->pages, start, start + size_bytes) {
            uint64_t bytes = pages_overlap(&space->pages, page, start, start + size_bytes);
            pages_renew(&space->pages, page, bytes == space->pages.view.page_bytes);
        }
    }
}

void pager_tensor_freed(struct pager *pager, struct thread_state *thread, uint64_t start,
                        uint64_t size_bytes) {
    ASSERT_LOCKED();
    struct space *space = space_at(pager, start);
    const struct extent *extent = space != NULL ? extents_find(&space->extents, start) : NULL;
    uint64_t end = start + size_bytes;
    if (extent == NULL || thread == NULL || end > extent->allocation->end) {
        return;
    }
    space->tensor_bytes = saturating_sub(space->tensor_bytes, size_bytes);
    hints_remove_all(&space->hints, start, end);
    history_add_death(space->history, &extent->usage);
    /* If the bytes were freed before and allocated again, the grace period runs from this latest
     * free. */
    if (pages_at(&space->pages, start)->deferred_frees > 0) {
        lifetimes_forget_recent(pager, start, end);
    }
    lifetimes_defer_free(pager, thread, start, end, false);
    extents_assign(&space->extents, start, end, EXTENT_FREED);
}

/* Returns how many of the allocation's bytes the framework could release by emptying its cache. The
 * framework can release an ordinary allocation only if it holds no tensor, but can release any free
 * part of a sparse allocation. */
static uint64_t cached_bytes_in(const struct space *space, const struct allocation *allocation) {
    uint64_t bytes = 0;
    FOR_EACH_EXTENT (extent, extents_from(&space->extents, allocation->start), allocation->end) {
        if (extent->kind == EXTENT_TENSOR && !allocation->is_sparse) {
            return 0;
        }
        bytes += extent->kind == EXTENT_FREED ? extent->end - extent->start : 0;
    }
    return bytes;
}

static uint64_t cached_bytes(const struct space *space) {
    uint64_t bytes = 0;
    const struct allocation *allocation = NULL;
    DL_FOREACH (space->allocations, allocation) {
        bytes += cached_bytes_in(space, allocation);
    }
    return bytes;
}

/* Without memshim the card would be full now, and the framework would free its cache at once. So no
 * correct program can still use the freed tensors in that cache, and their grace period ends. */
static void end_grace_of_cache(struct pager *pager, const struct space *space) {
    const struct allocation *allocation = NULL;
    DL_FOREACH (space->allocations, allocation) {
        if (cached_bytes_in(space, allocation) > 0) {
            lifetimes_forget(pager, allocation->start, allocation->end);
        }
    }
}

/* Returns whether emptying the cache is worthwhile before `size_bytes` more is allocated. A job
 * that has fitted so far empties any cache to go on fitting. A job that overflows anyway empties
 * only a large cache, and only if it would otherwise pin more memory. */
static bool decide_on_drop(struct pager *pager, int device, uint64_t size_bytes) {
    struct space *space = pager->spaces[device];
    const struct pages *pages = &space->pages;
    const struct frames *frames = &pages->frames;
    size_bytes = MIN(size_bytes, UINT64_MAX / 2);
    /* Add one page, since the new allocation may begin and end inside pages. */
    uint64_t wanted = pages->backed - pages->counts[PAGES_VACANT] + 1 +
                      (ROUND_UP(size_bytes, pages->view.page_bytes) >> pages->shift);
    if (wanted <= frames->tiers[TIER_DEVICE].count || pager->timeline.captures > 0 ||
        pages->keeps_all) {
        return false;
    }
    pager_review_device_limit(pager, device,
                              pager->charged_bytes[device] + (wanted << pages->shift));
    uint64_t capacity = frames_capacity(frames, TIER_DEVICE);
    if (!space_overflows(space)) {
        return wanted > capacity && cached_bytes(space) > 0;
    }
    /* A job of several ranks keeps PyTorch's cache, because emptying it on one rank stalls all the
     * others. Also, a job that overlaps collectives with compute allocates on several streams, and
     * each stream's cache fills again within a step. */
    if (pager->timeline.collectives.seq > 0 &&
        !is_beyond_host_part(pager, saturating_sub(wanted, capacity) << pages->shift)) {
        return false;
    }
    uint64_t needed =
        MAX(space->most_tensor_bytes, space->tensor_bytes + size_bytes) >> pages->shift;
    return wanted > capacity + frames->tiers[TIER_HOST].count &&
           wanted > needed + saturating_sub(needed, capacity) / CACHE_OVERFLOW_DIVISOR &&
           cached_bytes(space) >> pages->shift > capacity / CACHE_CAPACITY_DIVISOR;
}

bool pager_plan_cache_drop(struct pager *pager, int device, uint64_t size_bytes) {
    ASSERT_LOCKED();
    struct space *space = pager->spaces[device];
    bool is_due = decide_on_drop(pager, device, size_bytes);
    if (is_due) {
        bool is_limit_automatic = pager->device_budgets[device].most_bytes > 0;
        space->is_drop_natural = is_limit_automatic && !space_overflows(space);
    }
    if (is_due && space->is_drop_natural) {
        end_grace_of_cache(pager, space);
    }
    space->awaits_drop |= is_due;
    return is_due;
}

bool pager_wait_for_cache_drop_unlocking(struct pager *pager) {
    ASSERT_LOCKED();
    const struct timeline *timeline = &pager->timeline;
    struct wait wait = {0};
    return wait_until_mappable_unlocking(pager, &wait) &&
           wait_for_stamp_unlocking(pager, &timeline->collectives, &wait) &&
           timeline_is_done(timeline, timeline->unbounded) && timeline->captures == 0;
}

/* Gives device frames to the pages that have only a reservation. Vacant pages give up only as many
 * frames as are needed, from the highest address down, since the next allocations will use the
 * lowest addresses again. */
static void back_reserved_pages(struct space *space) {
    struct pages *pages = &space->pages;
    struct frames *frames = &pages->frames;
    const struct page *page = NULL;
    const struct page *next = NULL;
    for (uint32_t number = pages->high_water; number-- > 0;) {
        page = &pages->table[number];
        bool is_wanted = pages_is_reserved(pages, page) ||
                         frames_available(frames, TIER_DEVICE) < frames->reservations;
        if (is_wanted && page->links[PAGES_VACANT].prev != NULL && page->holds == 0 &&
            page->device_locks == 0 && pages_may_move(pages, page)) {
            pages_unback(pages, page);
        }
    }
    DL_FOREACH_SAFE2 (pages->lists[PAGES_ON_HOST], page, next, links[PAGES_ON_HOST].next) {
        if (frames_available(frames, TIER_DEVICE) > 0 && pages_is_reserved(pages, page) &&
            page->target == NULL) {
            pages_map(pages, page);
        }
    }
}

/* Pages whose host frame is only reserved get device frames here only if no host memory has been
 * pinned. Otherwise the job overflows anyway, and its launches fetch what they need. */
void pager_end_cache_drop(struct pager *pager) {
    ASSERT_LOCKED();
    wait_poll(pager);
    FOR_EACH_SPACE (space, pager) {
        if (space_may_fit_after_drop(space) && timeline_allows_remap(&pager->timeline)) {
            back_reserved_pages(space);
        }
        space->awaits_drop = false;
    }
}
