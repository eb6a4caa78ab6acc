/* Checks the pager's invariants. Every counter and list is recomputed from the pages, frames and
 * extents that it summarises, and the safety rules (docs/architecture.md) that can be seen in the
 * state are asserted. A checked build runs this whenever the lock is released. */
#include "core/pager/liveness/lifetimes.h"
#include "core/pager/pager.h"

#include <utlist.h>

struct recount {
    uint32_t listed[PAGE_LISTS];
    uint32_t backed, live, live_on_host, copies, reservations, clean;
    uint32_t frames[TIERS], moving[TIERS];
    /* Checksums in which each page has its own pseudo-random weight, so that errors in different
     * pages are very unlikely to cancel. */
    uint64_t live_bytes, deferred_frees;
};

static uint64_t weight_of(const struct pages *pages, const struct page *page) {
    return hash_mix(1, pages_number(pages, page)) | 1;
}

/* Counts the frame, and asserts that this check has not met it before: no frame has two users. */
static void count_frame(struct recount *recount, struct frame *frame, uint64_t check) {
    if (frame != NULL) {
        ASSERT(frame->seen_in_check != check);
        frame->seen_in_check = check;
        recount->frames[frame->tier]++;
    }
}

static void count_lists(struct recount *recount, const struct pages *pages,
                        const struct page *page) {
    bool is_vacant =
        page->frame != NULL && page->allocations + page->deferred_frees == 0 && !page->is_orphaned;
    const bool belongs[PAGE_LISTS] = {
        [PAGES_DISCARDABLE] = page_is_on(page, TIER_DEVICE) && page_can_spare_frame(page),
        [PAGES_UNMAPPED] = page->frame != NULL && !is_vacant && !page->mapped,
        [PAGES_VACANT] = is_vacant,
        [PAGES_ON_HOST] = page_is_on(page, TIER_HOST),
        [PAGES_SPARE_HOST_FRAME] = page_is_on(page, TIER_HOST) && page_can_spare_frame(page) &&
                                   !pages_is_reserved(pages, page),
        /* A page may stay on this list until the first poll after its collective ends. */
        [PAGES_IN_COLLECTIVE] =
            page_is_in_collective(page) || !timeline_is_done(pages->timeline, page->collectives),
    };
    for (enum page_list list = 0; list < PAGE_LISTS; list++) {
        ASSERT(belongs[list] == (page->links[list].prev != NULL));
        recount->listed[list] += belongs[list];
    }
}

static void count_page(struct recount *recount, const struct pages *pages, const struct page *page,
                       uint64_t check) {
    ASSERT(page->frame != NULL ||
           (page->allocations == 0 && !page->mapped && page->target == NULL));
    if (page_is_moving(page)) {
        ASSERT(timeline_allows_remap(pages->timeline) &&
               timeline_is_done(pages->timeline, page->busy) &&
               timeline_is_done(pages->timeline, pages->timeline->unscanned));
        ASSERT(page_heading(page) == TIER_DEVICE || (page->device_locks == 0 && page->holds == 0));
        recount->moving[page_heading(page)]++;
    }
    count_lists(recount, pages, page);
    bool is_reserved = pages_is_reserved(pages, page);
    ASSERT(!is_reserved || !page->mapped);
    recount->reservations += is_reserved;
    count_frame(recount, is_reserved ? NULL : page->frame, check);
    count_frame(recount, page->target, check);
    if (page->copy != NULL) {
        ASSERT(page->copy->keeper == &page->copy && page_is_on(page, TIER_DEVICE) &&
               page->target == NULL && page->device_locks == 0 && page->copy->digests != NULL);
        recount->clean++;
    }
    bool is_live = page->frame != NULL && page_is_live(page);
    const struct frame *destination = page_is_moving(page) ? page->target : page->frame;
    recount->backed += page->frame != NULL;
    recount->copies += page->target != NULL;
    recount->live += is_live;
    recount->live_on_host +=
        is_live && !is_reserved && page->device_locks == 0 && destination->tier == TIER_HOST;
    recount->live_bytes += page->live_bytes * weight_of(pages, page);
    recount->deferred_frees += page->deferred_frees * weight_of(pages, page);
}

static void discount_range(struct recount *recount, const struct pages *pages, uint64_t start,
                           uint64_t end, bool is_deferred) {
    FOR_EACH_PAGE (page, pages, start, end) {
        recount->live_bytes -= pages_overlap(pages, page, start, end) * weight_of(pages, page);
        recount->deferred_frees -= is_deferred * weight_of(pages, page);
    }
}

/* Asserts that each page's live bytes are those of its live extents and its deferred frees (safety
 * rule 7). */
static void check_live_bytes(struct recount *recount, const struct pager *pager,
                             const struct space *space) {
    const struct pages *pages = &space->pages;
    FOR_EACH_EXTENT (extent, extents_from(&space->extents, 0), UINT64_MAX) {
        if (extent->is_live) {
            discount_range(recount, pages, extent->start, extent->end, false);
        }
    }
    struct thread_state *thread = NULL;
    DL_FOREACH (pager->threads, thread) {
        for (uint32_t i = 0; i < thread->deferred_count; i++) {
            const struct deferred_free *deferred = deferred_at(thread, i);
            if (deferred->start < deferred->end && pages_contain(pages, deferred->start)) {
                discount_range(recount, pages, deferred->start, deferred->end, true);
            }
        }
    }
    ASSERT(recount->live_bytes == 0 && recount->deferred_frees == 0);
}

/* Asserts that the extents cover the allocation without gaps, and that its lent or locked pages are
 * mapped on the device (safety rule 5). */
static void check_allocation(const struct space *space, const struct allocation *allocation) {
    uint64_t at = allocation->start;
    FOR_EACH_EXTENT (extent, extents_from(&space->extents, at), allocation->end) {
        ASSERT(extent->start == at && extent->allocation == allocation);
        at = extent->end;
    }
    ASSERT(at == allocation->end);
    if (allocation->is_lent) {
        FOR_EACH_PAGE (page, &space->pages, allocation->start, allocation->end) {
            ASSERT(page->device_locks > 0 && page_is_on(page, TIER_DEVICE) && page->mapped);
        }
    }
    if (allocation->locked_pages != NULL) {
        FOR_EACH_PAGE (page, &space->pages, allocation->start, allocation->end) {
            ASSERT(!allocation->locked_pages[page - pages_at(&space->pages, allocation->start)] ||
                   (page->device_locks > 0 && page_is_on(page, TIER_DEVICE) && page->mapped));
        }
    }
}

static void check_lists(const struct recount *recount, const struct pages *pages) {
    for (enum page_list list = 0; list < PAGE_LISTS; list++) {
        uint32_t length = 0;
        for (const struct page *page = pages->lists[list]; page != NULL;
             page = page->links[list].next) {
            length++;
        }
        ASSERT(length == recount->listed[list] && length == pages->counts[list]);
    }
    ASSERT(recount->backed == pages->backed && recount->live == pages->view.live_pages);
    ASSERT(recount->live_on_host == pages->live_on_host);
    /* Safety rule 1: every page in use is mapped whenever remaps are not allowed. The exception is
     * a page that could not be mapped, which keeps the work that needs it from being submitted. */
    ASSERT(timeline_allows_remap(pages->timeline) || pages->counts[PAGES_UNMAPPED] == 0 ||
           pages->failed_remaps > 0);
}

/* Asserts that every frame backs a page, is the target of a move, or is unused. */
static void check_frames(struct recount *recount, const struct space *space, uint64_t check) {
    const struct frames *frames = &space->pages.frames;
    for (enum tier tier = 0; tier < TIERS; tier++) {
        uint32_t in_use = recount->frames[tier];
        for (struct frame *frame = frames->tiers[tier].unused; frame != NULL; frame = frame->next) {
            count_frame(recount, frame, check);
        }
        for (struct frame *frame = tier == TIER_HOST ? frames->copies : NULL; frame != NULL;
             frame = frame->next) {
            count_frame(recount, frame, check);
        }
        ASSERT(recount->frames[tier] == frames->tiers[tier].count);
        ASSERT(recount->frames[tier] - in_use == frames->tiers[tier].unused_count);
        ASSERT(recount->moving[tier] == space->pages.moving[tier]);
        recount->copies -= space->migrator.in_flight[tier];
    }
    ASSERT(recount->copies == 0 && recount->reservations == frames->reservations);
    ASSERT(recount->clean == frames->copy_count);
}

void pager_check(struct pager *pager) {
    ASSERT_LOCKED();
    uint64_t check = ++pager->checks;
    uint64_t host_bytes = 0;
    FOR_EACH_SPACE (space, pager) {
        const struct pages *pages = &space->pages;
        struct recount recount = {0};
        for (uint32_t number = 0; number < pages->high_water; number++) {
            count_page(&recount, pages, &pages->table[number], check);
        }
        check_lists(&recount, pages);
        check_frames(&recount, space, check);
        check_live_bytes(&recount, pager, space);
        const struct allocation *allocation = NULL;
        DL_FOREACH (space->allocations, allocation) {
            check_allocation(space, allocation);
        }
        const struct budget *budget = &pager->device_budgets[pages->frames.device];
        uint64_t held_bytes = recount.frames[TIER_DEVICE] * pages->view.page_bytes;
        ASSERT(budget->used_bytes == held_bytes + pager->charged_bytes[pages->frames.device]);
        ASSERT(held_bytes <= budget_most_bytes(budget));
        host_bytes += recount.frames[TIER_HOST] * pages->view.page_bytes;
    }
    ASSERT(host_bytes == pager->host_budget.used_bytes &&
           host_bytes <= pager->host_budget.limit_bytes);
    ASSERT(pager->timeline.done_seq <= pager->timeline.local_done_seq &&
           pager->timeline.local_done_seq <= pager->timeline.seq);
}
