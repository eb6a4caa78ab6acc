/* Records which bytes of each allocation are tensors, which are freed tensors, and which are not
 * known to be either. The pager uses these records to widen a pointer to its tensor, and to know
 * which bytes it may discard (safety rule 7 in docs/architecture.md).
 *
 * An *extent* is a range of one kind, and the extents of an allocation cover it without gaps. An
 * allocation starts as one plain extent, and stays that way unless the framework reports tensors
 * inside it. An extent is *new* until work that may write it is submitted, and then *live*. This
 * module keeps each page's count of live bytes in step with the live extents. */
#ifndef MEMSHIM_CORE_PAGER_MEMORY_EXTENTS_H
#define MEMSHIM_CORE_PAGER_MEMORY_EXTENTS_H

#include "core/pager/measure/history.h"
#include "core/pager/memory/arena.h"
#include "core/pager/memory/pages.h"
#include "core/pager/types.h"
#include "core/ranges.h"

struct allocation {
    uint64_t start;
    /* The end of the last extent. This is the block's end, or for a sparse allocation the end of
     * the highest range that was ever backed. */
    uint64_t end;
    uint64_t size_bytes; /* as asked for; the block may be a little larger */
    bool is_sparse;      /* the allocation is only addresses, and the program backs ranges of it */
    struct block *block;
    uint64_t id;
    uint64_t born_ns;
    struct allocation_owner owner;
    bool *locked_pages;   /* a flag for each overlapped page; NULL until a page is locked */
    bool awaits_borrower; /* an IPC handle was made since an importer last opened one */
    bool is_lent;         /* shared through IPC, so all of its pages are locked */
    uint64_t scan_id;     /* the last footprint scan that claimed all of it */
    /* The range that covers the tensors made in this allocation during captures. Both fields are 0
     * if there were no such tensors. */
    uint64_t graphs_start, graphs_end;
    uint64_t graphs_scan_id; /* the last footprint scan that claimed that range */
    struct allocation *prev, *next;
};

enum extent_kind {
    EXTENT_PLAIN, /* allocated, but not known to be one tensor */
    EXTENT_TENSOR,
    EXTENT_FREED,  /* a freed tensor, or the part of it that later tensors have not covered */
    EXTENT_ABSENT, /* a part of a sparse allocation that the program has unmapped */
};

struct extent {
    RANGE_MEMBERS;
    struct allocation *allocation;
    enum extent_kind kind;
    bool is_live;         /* false for a new extent, and for a freed or absent extent */
    uint64_t since_seq;   /* the latest work's number when extents_assign made the extent */
    uint64_t scan_id;     /* the last footprint scan that claimed all of it */
    bool is_used_in_scan; /* that scan claimed the extent as used, and not only as MAY_TOUCH */
    struct usage usage;
    struct extent *prev, *next; /* links in the `fresh` list */
};

struct extents {
    struct pages *pages;
    struct ranges tree;
    struct extent *fresh; /* the list of new extents */
};

/* Visits the extents from `first` on that start below the address `to`. */
#define FOR_EACH_EXTENT(item, first, to)                                        \
    for (struct extent *item = (first); (item) != NULL && (item)->start < (to); \
         (item) = extents_next(item))

static inline struct extent *extents_find(const struct extents *extents, uint64_t address) {
    return (struct extent *)ranges_find(&extents->tree, address);
}

/* Returns the first extent that ends after the address, or NULL. */
static inline struct extent *extents_from(const struct extents *extents, uint64_t address) {
    return (struct extent *)ranges_from(&extents->tree, address);
}

static inline struct extent *extents_next(struct extent *extent) {
    return (struct extent *)ranges_next(&extent->range);
}

static inline bool extent_is_dead(const struct extent *extent) {
    return extent->kind == EXTENT_FREED || extent->kind == EXTENT_ABSENT;
}

/* Grows the allocation to `end` with a new, plain extent. Returns false if there is no memory. */
bool extents_extend(struct extents *extents, struct allocation *allocation, uint64_t end);
void extents_remove_allocation(struct extents *extents, const struct allocation *allocation);
/* Replaces the extents in the range with one extent of the given kind, which is not live. Returns
 * false if the range is not within one allocation or there is no memory. The range's bytes are then
 * made live, which is always safe. */
bool extents_assign(struct extents *extents, uint64_t start, uint64_t end, enum extent_kind kind);

/* These functions make new extents live because work may write them: either those that overlap the
 * range, or all. */
void extents_make_live(struct extents *extents, uint64_t start, uint64_t end);
void extents_make_all_live(struct extents *extents);
/* Makes every extent that overlaps the range plain and live, including freed tensors. Absent
 * extents stay absent. */
void extents_revive(struct extents *extents, uint64_t start, uint64_t end);

/* Turns a freed tensor back into a live tensor, because work uses it. Returns false if some of its
 * bytes had already been discarded. */
bool extents_restore(struct extents *extents, struct extent *freed);

/* Predicts, from the page's tensors, the launch by which enough of the page is needed to be worth a
 * fetch. A smaller part is cheaper to use in place. If no use is predicted, the result has `dies`
 * set, and the time at which the page's last tensor is expected to be freed, or 0. */
struct next_use extents_next_use(const struct extents *extents, const struct page *page);

#endif
