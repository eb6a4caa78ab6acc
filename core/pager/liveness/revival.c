#include "core/pager/liveness/revival.h"

#include "core/pager/liveness/lifetimes.h"

static bool ends_live_extent(const struct space *space, uint64_t address) {
    const struct extent *before = extents_find(&space->extents, address - 1);
    return before != NULL && before->end == address && !extent_is_dead(before);
}

/* Handles an address that is in no allocation. A stream-ordered free leaves no extent to restore,
 * so a freed range that is still in its grace period starts a new grace period. Returns false if
 * the work seems to use freed memory whose grace period is over. */
static bool renew_unallocated(struct pager *pager, struct thread_state *thread,
                              const struct space *space, const struct touch *touch) {
    uint64_t start = touch->start;
    uint64_t end = start + 1;
    const struct page *page = pages_at(&space->pages, start);
    if (page->deferred_frees == 0 || !lifetimes_find_deferred_frees(pager, start, &start, &end)) {
        return touch->trust == TRUST_TENSOR_START || page->is_ceded ||
               ends_live_extent(space, touch->start);
    }
    if (thread != NULL && (touch->trust != TRUST_TENSOR_START || start == touch->start)) {
        lifetimes_defer_free(pager, thread, start, end, true);
    }
    return true;
}

/* Restores the freed tensors in the touched range, and returns false if the work needs bytes that
 * were discarded. Only the first tensor is checked for lost bytes, since the range may be an upper
 * bound on what the work uses. */
static bool restore_range(struct space *space, struct extent *first, const struct touch *touch) {
    bool is_whole = true;
    uint64_t end =
        touch->start + MIN(MAX(touch->size_bytes, 1), first->allocation->end - touch->start);
    FOR_EACH_EXTENT (extent, first, end) {
        if (extent->kind == EXTENT_FREED) {
            is_whole &= extents_restore(&space->extents, extent) || extent != first;
        }
    }
    return is_whole || touch->use.overwrites;
}

static bool revive(struct pager *pager, struct thread_state *thread, struct space *space,
                   const struct touch *touch, bool names_ends) {
    struct extent *extent = extents_find(&space->extents, touch->start);
    if (extent == NULL) {
        return renew_unallocated(pager, thread, space, touch);
    }
    if (touch->size_bytes == 0 &&
        (extent->kind != EXTENT_FREED ||
         (touch->trust == TRUST_TENSOR_START && extent->start != touch->start) ||
         (names_ends && ends_live_extent(space, touch->start)))) {
        return true;
    }
    return restore_range(space, extent, touch);
}

bool revival_scan(struct pager *pager, struct thread_state *thread,
                  const struct footprint *footprint) {
    bool is_whole = true;
    FOR_EACH_TOUCH (touch, footprint) {
        struct space *space = touch->size_bytes > 0 || touch->trust != TRUST_NONE
                                  ? space_at(pager, touch->start)
                                  : NULL;
        is_whole &= space == NULL || revive(pager, thread, space, touch, footprint->names_ends);
    }
    FOR_EACH_SPACE (space, pager) {
        if (!is_whole && !space->pages.keeps_all) {
            space->pages.keeps_all = true;
            pages_keep_allocated(&space->pages);
        }
    }
    return is_whole;
}
