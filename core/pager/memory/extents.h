/* What the bytes of each allocation are: tensors, freed tensors, or not known to be either.
 *
 * Extents tile their allocation. An allocation starts as one plain extent, and stays so
 * unless the framework reports tensors inside it. This is the bookkeeping for rule 7. */
#ifndef MEMSHIM_CORE_PAGER_MEMORY_EXTENTS_H
#define MEMSHIM_CORE_PAGER_MEMORY_EXTENTS_H

#include "core/pager/measure/history.h"
#include "core/pager/memory/arena.h"
#include "core/pager/memory/pages.h"
#include "core/pager/types.h"
#include "core/ranges.h"

struct allocation {
    uint64_t start;
    uint64_t end; /* of its extents: the block's end, or in a sparse one the highest ever backed */
    uint64_t size_bytes; /* as asked for; the block may be a little larger */
    bool is_sparse;      /* only addresses, of which the program backs ranges itself */
    struct block *block;
    uint64_t id;
    uint64_t born_ns;
    struct allocation_owner owner;
    bool *locked_pages;   /* for each page that it overlaps; NULL until one is */
    bool awaits_borrower; /* an IPC handle was made since an importer last opened one */
    bool is_lent;         /* shared through IPC, so all of its pages are locked */
    uint64_t scan_id;     /* the last footprint that took all of it */
    /* The span of the tensors that were born in it during captures; both 0 if there were none. */
    uint64_t graphs_start, graphs_end;
    uint64_t graphs_scan_id; /* the last footprint that took that span */
    struct allocation *prev, *next;
};

enum extent_kind {
    EXTENT_PLAIN,
    EXTENT_TENSOR,
    EXTENT_FREED,  /* one tensor, or what later ones have left of it */
    EXTENT_ABSENT, /* a part of a reservation that has no memory any more */
};

struct extent {
    RANGE_MEMBERS;
    struct allocation *allocation;
    enum extent_kind kind;
    bool is_live; /* a plain or tensor extent that is not live is new: no work has written it */
    uint64_t since_seq;   /* the work so far, when it became what it is */
    uint64_t scan_id;     /* the last footprint that took all of it */
    bool is_used_in_scan; /* that footprint uses the extent, and is not just MAY_TOUCH */
    struct usage usage;
    struct extent *prev, *next; /* among the new extents */
};

struct extents {
    struct pages *pages;
    struct ranges tree;
    struct extent *fresh;
};

/* Visits the extents that overlap a range, given the first of them. */
#define FOR_EACH_EXTENT(item, first, to)                                        \
    for (struct extent *item = (first); (item) != NULL && (item)->start < (to); \
         (item) = extents_next(item))

static inline struct extent *extents_find(const struct extents *extents, uint64_t address) {
    return (struct extent *)ranges_find(&extents->tree, address);
}

/* The first extent that ends after the address. */
static inline struct extent *extents_from(const struct extents *extents, uint64_t address) {
    return (struct extent *)ranges_from(&extents->tree, address);
}

static inline struct extent *extents_next(struct extent *extent) {
    return (struct extent *)ranges_next(&extent->range);
}

static inline bool extent_is_dead(const struct extent *extent) {
    return extent->kind == EXTENT_FREED || extent->kind == EXTENT_ABSENT;
}

/* Adds a new, plain extent that takes the allocation to `end`. */
bool extents_extend(struct extents *extents, struct allocation *allocation, uint64_t end);
void extents_remove_allocation(struct extents *extents, const struct allocation *allocation);
/* Makes the range one new or freed extent. False if that cannot be; its bytes are then live. */
bool extents_assign(struct extents *extents, uint64_t start, uint64_t end, enum extent_kind kind);

/* Work may have written the new extents in the range, or all of them. */
void extents_make_live(struct extents *extents, uint64_t start, uint64_t end);
void extents_make_all_live(struct extents *extents);
/* Makes even the freed bytes of the range live. */
void extents_revive(struct extents *extents, uint64_t start, uint64_t end);

/* Work uses a freed tensor, which so is one again. False if its bytes had been discarded. */
bool extents_restore(struct extents *extents, struct extent *freed);

/* When enough of the page is next needed to be worth a move. Less is better used in place. */
struct next_use extents_next_use(const struct extents *extents, const struct page *page);

#endif
