#include "core/pager/footprint.h"
#include "core/pager/track/lifetimes.h"

#include <stdlib.h>
#include <string.h>

void footprint_begin(struct footprint *footprint, struct pager *pager, int device, bool runs_now) {
    footprint->runs_now = runs_now;
    footprint->pager = pager;
    footprint->profile = NULL;
    footprint->home = pager->spaces[device];
    footprint->id = ++pager->scan_id;
    footprint->count = 0;
    footprint->incomplete = false;
    footprint->low = UINT64_MAX;
    footprint->high = 0;
    FOR_EACH_SPACE(space, pager) {
        const struct pages *pages = &space->pages;
        footprint->low = MIN(footprint->low, pages->start);
        footprint->high =
            MAX(footprint->high, pages_address(pages, pages->table + pages->high_water));
    }
}

void footprint_study(struct footprint *footprint, struct profile *profile, bool has_begun) {
    footprint->profile = profile;
    footprint->pager = has_begun ? footprint->pager : NULL;
    footprint->low = MIN(has_begun ? footprint->low : UINT64_MAX, profile->buffers.low);
    footprint->high = MAX(has_begun ? footprint->high : 0, profile->buffers.high);
}

/* Tells the profile, and returns the space that wants a span for the address. */
static struct space *meet(const struct footprint *footprint, uint64_t address, uint16_t slot,
                          bool used) {
    if (footprint->profile != NULL && used) {
        profile_use(footprint->profile, address, slot == SLOT_OF_OPERANDS);
    }
    return footprint->pager != NULL ? pager_space_at(footprint->pager, address) : NULL;
}

void footprint_destroy(struct footprint *footprint) {
    free(footprint->claims);
    *footprint = (struct footprint){0};
}

static void add_claim(struct footprint *footprint, struct claim claim) {
    if (footprint->count == footprint->capacity) {
        size_t capacity = footprint->capacity * 2 + 256;
        struct claim *claims = realloc(footprint->claims, capacity * sizeof *claims);
        if (claims == NULL) {
            footprint->incomplete = true;
            return;
        }
        footprint->claims = claims;
        footprint->capacity = capacity;
    }
    /* Another device's pages are kept still, but it is that device's launches that fetch them. */
    if (claim.space != footprint->home) {
        claim.crossings = MAY_TOUCH;
    }
    footprint->claims[footprint->count++] = claim;
}

static void add_within(struct footprint *footprint, struct space *space, struct extent *extent,
                       uint64_t start, uint64_t end, uint16_t slot, enum crossings crossings) {
    if (footprint->runs_now && crossings != MAY_TOUCH && space == footprint->home &&
        extent->kind != EXTENT_FREED) {
        history_add_use(space->history, &extent->usage, slot);
    }
    add_claim(footprint, (struct claim){.space = space,
                                        .start = start,
                                        .end = end,
                                        .crossings = crossings,
                                        .has_new = !extent->is_live || end > extent->end,
                                        .is_whole = end <= extent->end,
                                        .next_use = extent->usage.next_use});
}

void footprint_add_range(struct footprint *footprint, uint64_t start, uint64_t size_bytes,
                         uint16_t slot, enum crossings crossings) {
    struct space *space =
        size_bytes > 0 ? meet(footprint, start, slot, crossings != MAY_TOUCH) : NULL;
    struct extent *extent = space != NULL ? extents_find(&space->extents, start) : NULL;
    if (footprint->profile != NULL) {
        profile_measure(footprint->profile, start, size_bytes);
    }
    if (extent != NULL) {
        uint64_t end = start + MIN(size_bytes, extent->allocation->end - start);
        add_within(footprint, space, extent, start, end, slot, crossings);
    }
}

static void add_allocation(struct footprint *footprint, struct space *space,
                           struct allocation *allocation) {
    if (allocation->scan_id != footprint->id) {
        allocation->scan_id = footprint->id;
        add_claim(footprint,
                  (struct claim){space, allocation->start, allocation->end, .has_new = true});
    }
}

/* An allocation larger than the device is some other allocator's arena. Only the page that
 * the pointer is in can be guessed to matter. */
static void add_extent(struct footprint *footprint, struct space *space, struct extent *extent,
                       uint64_t address, uint16_t slot, bool used) {
    const struct policy_view *view = &space->pages.view;
    if (used && extent->kind == EXTENT_PLAIN &&
        extent->end - extent->start > view->capacity * view->page_bytes) {
        add_allocation(footprint, space, extent->allocation);
        uint64_t end = MIN(extent->end, ROUND_UP(address + 1, view->page_bytes));
        add_within(footprint, space, extent, address, end, slot, STREAMS_THROUGH);
    } else if (extent->scan_id != footprint->id || (used && !extent->scan_wanted)) {
        extent->scan_id = footprint->id;
        extent->scan_wanted = used;
        add_within(footprint, space, extent, extent->start, extent->end, slot,
                   used ? STREAMS_THROUGH : MAY_TOUCH);
    }
}

void footprint_add_pointer(struct footprint *footprint, uint64_t address, uint16_t slot,
                           bool used) {
    struct space *space = meet(footprint, address, slot, used);
    if (space == NULL) {
        return;
    }
    struct claim deferred = {.space = space, .start = address, .end = address + 1};
    bool is_deferred =
        pages_at(&space->pages, address)->deferred_frees > 0 &&
        lifetimes_find_deferred_frees(footprint->pager, address, &deferred.start, &deferred.end);
    if (is_deferred) {
        add_claim(footprint, deferred);
    }
    struct extent *extent = extents_find(&space->extents, address);
    if (extent == NULL || (is_deferred && extent->kind == EXTENT_FREED)) {
        return;
    }
    struct allocation *allocation = extent->allocation;
    if (extent->kind == EXTENT_TENSOR ||
        (extent->kind == EXTENT_PLAIN && extent->start == allocation->start &&
         extent->end == allocation->end)) {
        add_extent(footprint, space, extent, address, slot, used);
    } else if (extent->kind == EXTENT_FREED && allocation->is_sparse) {
        /* A reservation is many allocations, and may hold all there is. The pointer is stale. */
        add_claim(footprint, (struct claim){space, address, address + 1, .has_new = false});
    } else {
        add_allocation(footprint, space, allocation);
    }
}

void footprint_add_words(struct footprint *footprint, const void *words, size_t count,
                         size_t first_slot, bool used) {
    const uint64_t low = footprint->low;
    const uint64_t width = saturating_sub(footprint->high, low);
    for (size_t i = 0; i < count; i++) {
        uint64_t word = 0;
        memcpy(&word, (const char *)words + i * sizeof word, sizeof word);
        if (__builtin_expect(word - low < width, false)) {
            footprint_add_pointer(footprint, word, (uint16_t)(first_slot + i), used);
        }
    }
}
