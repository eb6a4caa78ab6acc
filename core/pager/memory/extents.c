#include "core/pager/memory/extents.h"

#include <stdlib.h>
#include <utlist.h>

/* Bounds the cost of extents_next_use. A freed or absent extent weighs 1 and any other weighs
 * WEIGHT_IN_USE, and the search stops once the total exceeds EXTENTS_WEIGHED. */
enum { EXTENTS_WEIGHED = 96, WEIGHT_IN_USE = 4 };

static bool is_new(const struct extent *extent) {
    return !extent_is_dead(extent) && !extent->is_live;
}

static void insert(struct extents *extents, struct extent *extent) {
    ranges_add(&extents->tree, &extent->range);
    if (is_new(extent)) {
        DL_APPEND(extents->fresh, extent);
    }
}

static void take_out(struct extents *extents, struct extent *extent) {
    ranges_remove(&extents->tree, &extent->range);
    if (is_new(extent)) {
        DL_DELETE(extents->fresh, extent);
    }
    if (extent->is_live) {
        pages_add_live(extents->pages, extent->start, extent->end, -1);
    }
}

/* Removes the extents from `extent` up to the address `end`, which must be an extent's end. Frees
 * all their records except the last, which it returns. */
static struct extent *take_out_all(struct extents *extents, struct extent *extent, uint64_t end) {
    while (extent->end < end) {
        struct extent *next = extents_next(extent);
        take_out(extents, extent);
        free(extent);
        extent = next;
    }
    take_out(extents, extent);
    return extent;
}

bool extents_extend(struct extents *extents, struct allocation *allocation, uint64_t end) {
    struct extent *extent = malloc(sizeof *extent);
    if (extent != NULL) {
        *extent = (struct extent){.start = allocation->end, .end = end, .allocation = allocation};
        insert(extents, extent);
        allocation->end = end;
    }
    return extent != NULL;
}

void extents_remove_allocation(struct extents *extents, const struct allocation *allocation) {
    if (allocation->end > allocation->start) {
        free(take_out_all(extents, extents_from(extents, allocation->start), allocation->end));
    }
}

static bool split_at(struct extents *extents, uint64_t address) {
    struct extent *extent = extents_find(extents, address);
    if (extent == NULL || extent->start == address) {
        return true;
    }
    struct extent *head = malloc(sizeof *head);
    if (head == NULL) {
        return false;
    }
    /* When another range overlaps part of a tensor, the rest is no longer known to be a tensor. */
    extent->kind = extent->kind == EXTENT_TENSOR ? EXTENT_PLAIN : extent->kind;
    *head = *extent;
    head->end = extent->start = address;
    insert(extents, head);
    return true; /* NOLINT(clang-analyzer-unix.Malloc): the tree has it */
}

bool extents_assign(struct extents *extents, uint64_t start, uint64_t end, enum extent_kind kind) {
    struct extent *first = extents_find(extents, start);
    if (first == NULL || end > first->allocation->end || !split_at(extents, start) ||
        !split_at(extents, end)) {
        extents_revive(extents, start, end);
        return false;
    }
    struct allocation *allocation = first->allocation;
    struct extent *extent = take_out_all(extents, extents_from(extents, start), end);
    *extent = (struct extent){.start = start,
                              .end = end,
                              .allocation = allocation,
                              .kind = kind,
                              .since_seq = extents->pages->timeline->seq};
    insert(extents, extent);
    if (kind == EXTENT_TENSOR && extents->pages->timeline->captures > 0) {
        allocation->graphs_start = MIN(allocation->graphs_start ?: start, start);
        allocation->graphs_end = MAX(allocation->graphs_end, end);
    }
    return true;
}

static void make_live(struct extents *extents, struct extent *extent) {
    if (is_new(extent)) {
        DL_DELETE(extents->fresh, extent);
    }
    if (!extent->is_live) {
        extent->is_live = true;
        pages_add_live(extents->pages, extent->start, extent->end, 1);
    }
}

void extents_make_live(struct extents *extents, uint64_t start, uint64_t end) {
    FOR_EACH_EXTENT (extent, extents->fresh != NULL ? extents_from(extents, start) : NULL, end) {
        if (is_new(extent)) {
            make_live(extents, extent);
        }
    }
}

void extents_make_all_live(struct extents *extents) {
    while (extents->fresh != NULL) {
        make_live(extents, extents->fresh);
    }
}

void extents_revive(struct extents *extents, uint64_t start, uint64_t end) {
    FOR_EACH_EXTENT (extent, extents_from(extents, start), end) {
        if (extent->kind != EXTENT_ABSENT) {
            make_live(extents, extent);
            extent->kind = EXTENT_PLAIN;
        }
    }
}

bool extents_restore(struct extents *extents, struct extent *freed) {
    bool is_whole = true;
    FOR_EACH_PAGE (page, extents->pages, freed->start, freed->end) {
        is_whole &= page->lost_seq <= freed->since_seq;
    }
    make_live(extents, freed);
    freed->kind = EXTENT_TENSOR;
    return is_whole;
}

struct coming_use {
    uint64_t time, bytes;
};

static void insert_in_order(struct coming_use *uses, size_t count, struct coming_use use) {
    for (; count > 0 && uses[count - 1].time > use.time; count--) {
        uses[count] = uses[count - 1];
    }
    uses[count] = use;
}

/* A page with too many small tensors is predicted to be needed by the next launch, which bounds the
 * cost of this function. */
struct next_use extents_next_use(const struct extents *extents, const struct page *page) {
    const struct pages *pages = extents->pages;
    uint64_t start = pages_address(pages, page);
    struct coming_use uses[EXTENTS_WEIGHED / WEIGHT_IN_USE];
    size_t count = 0;
    uint64_t total_bytes = 0;
    uint64_t last_death = 0;
    unsigned weighed = 0;
    FOR_EACH_EXTENT (extent, extents_from(extents, start), start + pages->view.page_bytes) {
        struct next_use next_use = extent->usage.next_use;
        /* A tensor that has been used but has no prediction is assumed to be used again one step
         * later. */
        if (next_use.time == 0 && extent->usage.last_time != 0) {
            next_use.time = extent->usage.last_time + pages->view.period;
        }
        weighed += extent_is_dead(extent) ? 1 : WEIGHT_IN_USE;
        if (weighed > EXTENTS_WEIGHED) {
            return (struct next_use){pages->view.now + 1, false};
        }
        if (next_use.dies) {
            last_death = MAX(last_death, next_use.time);
        } else if (next_use.time > pages->view.now && !extent_is_dead(extent)) {
            uint64_t bytes = pages_overlap(pages, page, extent->start, extent->end);
            insert_in_order(uses, count++, (struct coming_use){next_use.time, bytes});
            total_bytes += bytes;
        }
    }
    uint64_t left_bytes = MIN(pages->view.page_bytes / MINOR_DIVISOR, total_bytes / 2);
    for (size_t i = 0; i < count; i++) {
        if (uses[i].bytes > left_bytes) {
            return (struct next_use){uses[i].time, false};
        }
        left_bytes -= uses[i].bytes;
    }
    return (struct next_use){last_death, true};
}
