#include "core/pager/liveness/claims.h"
#include "core/pager/liveness/lifetimes.h"

#include <stdlib.h>

struct scan {
    struct claims *claims;
    const struct pager *pager;
    const struct space *home; /* the space of the device that runs the work, or NULL */
    uint64_t id;
    bool runs_now, is_complete;
};

static void add_claim(struct scan *scan, struct claim claim) {
    struct claims *claims = scan->claims;
    if (claims->count == claims->capacity) {
        size_t capacity = claims->capacity * 2 + 256;
        struct claim *items = realloc(claims->items, capacity * sizeof *items);
        if (items == NULL) {
            scan->is_complete = false;
            return;
        }
        claims->items = items;
        claims->capacity = capacity;
    }
    /* Another device's pages are kept from moving, but only that device's launches fetch them. */
    if (claim.space != scan->home) {
        claim.use.passes = 0;
    }
    claims->items[claims->count++] = claim;
}

static void add_within(struct scan *scan, struct space *space, struct extent *extent,
                       uint64_t start, uint64_t end, const struct touch *touch) {
    /* When several launches each take one part of a tensor, only the first part counts as a use. */
    if (scan->runs_now && touch->use.passes > 0 && touch->part_from == 0 && space == scan->home &&
        !extent_is_dead(extent)) {
        history_add_use(space->history, &extent->usage, touch->slot);
    }
    add_claim(scan, (struct claim){.space = space,
                                   .start = start,
                                   .end = end,
                                   .use = touch->use,
                                   .has_new = !extent->is_live || end > extent->end,
                                   .is_whole = end <= extent->end,
                                   .next_use = extent->usage.next_use});
}

/* Keeps the freed tensors at the address from moving, if any is in its grace period. Returns
 * whether one is. */
static bool add_deferred_frees(struct scan *scan, struct space *space, uint64_t address) {
    struct claim deferred = {space, address, address + 1, .use = MAY_TOUCH};
    bool is_deferred =
        pages_at(&space->pages, address)->deferred_frees > 0 &&
        lifetimes_find_deferred_frees(scan->pager, address, &deferred.start, &deferred.end);
    if (is_deferred) {
        add_claim(scan, deferred);
    }
    return is_deferred;
}

static void add_range(struct scan *scan, struct space *space, const struct touch *touch) {
    struct extent *extent = extents_find(&space->extents, touch->start);
    if (extent != NULL) {
        uint64_t end =
            touch->start + MIN(touch->size_bytes, extent->allocation->end - touch->start);
        add_within(scan, space, extent, touch->start, end, touch);
        return;
    }
    /* The allocation has been freed, but the tensor may still be in its grace period. */
    add_deferred_frees(scan, space, touch->start);
}

static void add_allocation(struct scan *scan, struct space *space, struct allocation *allocation) {
    if (allocation->scan_id != scan->id) {
        allocation->scan_id = scan->id;
        add_claim(scan, (struct claim){space, allocation->start, allocation->end, .has_new = true});
    }
}

/* Graphs that share a pool have tensors that overlap, and programs refer to those tensors by
 * address alone. So the extent at a pointer does not show how far the tensor reaches, and the
 * pointer claims all the tensors that captures made in its allocation. */
static void add_graph_tensors(struct scan *scan, struct space *space, const struct extent *extent) {
    struct allocation *allocation = extent->allocation;
    if (extent->start < allocation->graphs_end && extent->end > allocation->graphs_start &&
        allocation->graphs_scan_id != scan->id) {
        allocation->graphs_scan_id = scan->id;
        add_claim(scan, (struct claim){space, allocation->graphs_start, allocation->graphs_end,
                                       .has_new = true});
    }
}

/* Claims the extent behind a pointer. A plain extent that is larger than the device is taken to be
 * another allocator's arena: the whole allocation is claimed, but only the page that the pointer is
 * in counts as used. A footprint claims a whole extent a second time only if the first claim was
 * MAY_TOUCH and the second really uses the extent. */
static void add_extent(struct scan *scan, struct space *space, struct extent *extent,
                       struct touch touch) {
    const struct policy_view *view = &space->pages.view;
    bool is_used = touch.use.passes > 0;
    /* It is not known how much of the extent is read repeatedly, so count at most one pass. */
    touch.use.passes = is_used;
    bool is_plain = is_used && extent->kind == EXTENT_PLAIN;
    bool is_too_large = extent->end - extent->start > view->capacity * view->page_bytes;
    space->slowdown.has_arenas |= is_plain && (is_too_large || touch.start != extent->start);
    if (is_plain && is_too_large) {
        add_allocation(scan, space, extent->allocation);
        uint64_t end = MIN(extent->end, ROUND_UP(touch.start + 1, view->page_bytes));
        add_within(scan, space, extent, touch.start, end, &touch);
    } else if (touch.part_to > 0) {
        float bytes = (float)(extent->end - touch.start);
        uint64_t start = MIN(touch.start + (uint64_t)(touch.part_from * bytes), extent->end - 1);
        uint64_t end = MIN(touch.start + (uint64_t)(touch.part_to * bytes) + 1, extent->end);
        add_within(scan, space, extent, start, MAX(end, start + 1), &touch);
    } else if (extent->scan_id != scan->id || (is_used && !extent->is_used_in_scan)) {
        extent->is_used_in_scan = is_used;
        extent->scan_id = scan->id;
        add_within(scan, space, extent, extent->start, extent->end, &touch);
    }
}

/* Returns whether the extent is one whole object: a tensor, or an allocation with no tensors. */
static bool is_buffer(const struct extent *extent) {
    return extent->kind == EXTENT_TENSOR ||
           (extent->kind == EXTENT_PLAIN && extent->start == extent->allocation->start &&
            extent->end == extent->allocation->end);
}

/* Claims the tensor that ends at the pointer, since a kernel may reach a tensor through a pointer
 * just past its end. */
static void add_ended(struct scan *scan, struct space *space, const struct touch *touch) {
    uint64_t last = touch->start - 1;
    if (touch->is_inside || !pages_contain(&space->pages, last)) {
        return;
    }
    add_deferred_frees(scan, space, last);
    struct extent *extent = extents_find(&space->extents, last);
    if (extent != NULL) {
        add_graph_tensors(scan, space, extent);
    }
    if (extent != NULL && is_buffer(extent)) {
        add_extent(scan, space, extent, (struct touch){last, .use = MAY_TOUCH});
    }
}

static void add_pointer(struct scan *scan, struct space *space, const struct touch *touch) {
    uint64_t address = touch->start;
    bool is_deferred = add_deferred_frees(scan, space, address);
    struct extent *extent = extents_find(&space->extents, address);
    if (extent == NULL || extent->start == address) {
        add_ended(scan, space, touch);
    }
    if (extent != NULL) {
        add_graph_tensors(scan, space, extent);
    }
    if (extent == NULL || (is_deferred && extent_is_dead(extent))) {
        return;
    }
    struct allocation *allocation = extent->allocation;
    if (is_buffer(extent)) {
        add_extent(scan, space, extent, *touch);
    } else if (extent_is_dead(extent) && (allocation->is_sparse || touch->is_stale)) {
        /* A sparse allocation stands for many allocations, and may hold all of the job's memory. So
         * a pointer into its freed bytes is treated like a pointer that is marked stale, and claims
         * only its own page. */
        add_claim(scan, (struct claim){space, address, address + 1, .use = MAY_TOUCH});
    } else {
        add_allocation(scan, space, allocation);
    }
}

/* Claims the bytes just before and after a claim that the footprint says the kernel may reach.
 * These margins may lie in other tensors, or in no allocation. */
static void add_margins(struct scan *scan, struct claim claim, const struct footprint *footprint) {
    FOR_EACH_REGION (region, &claim.space->pages) {
        uint64_t end = region->start + region->size_bytes;
        struct {
            uint64_t start, end;
        } margins[] = {{claim.start - footprint->bytes_before, claim.start},
                       {claim.end, claim.end + footprint->bytes_after}};
        for (size_t i = 0; i < COUNT(margins); i++) {
            struct claim margin = {claim.space, MAX(margins[i].start, region->start),
                                   MIN(margins[i].end, end), .has_new = true};
            if (margin.start < margin.end) {
                add_claim(scan, margin);
            }
        }
    }
}

bool claims_take(struct claims *claims, struct pager *pager, int device,
                 const struct footprint *footprint, bool runs_now) {
    struct scan scan = {claims,           pager,    pager->spaces[device],
                        ++pager->scan_id, runs_now, !footprint->is_incomplete};
    claims->count = 0;
    FOR_EACH_TOUCH (touch, footprint) {
        struct space *space = space_at(pager, touch->start);
        if (space != NULL && touch->size_bytes > 0) {
            add_range(&scan, space, touch);
        } else if (space != NULL) {
            add_pointer(&scan, space, touch);
        }
    }
    size_t count = footprint->bytes_before + footprint->bytes_after > 0 ? claims->count : 0;
    for (size_t i = 0; i < count; i++) {
        add_margins(&scan, claims->items[i], footprint);
    }
    return scan.is_complete;
}
