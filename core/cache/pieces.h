/* What the bytes of each allocation are: tensors, freed tensors, or not known to be either.
 *
 * Pieces tile their allocation. An allocation starts as one plain piece, and stays so
 * unless the framework reports tensors inside it. This is the bookkeeping for rule 7. */
#ifndef MEMSHIM_CORE_CACHE_PIECES_H
#define MEMSHIM_CORE_CACHE_PIECES_H

#include "core/cache/arena.h"
#include "core/cache/history.h"
#include "core/cache/pages.h"

struct allocation {
    uint64_t start;
    uint64_t end; /* of its pieces: the block's end, or in a sparse one the highest ever backed */
    uint64_t size_bytes; /* as asked for; the block may be a little larger */
    bool is_sparse;      /* only addresses, of which the program backs ranges itself */
    struct block *block;
    uint64_t id;
    uint64_t born_ns;
    const void *context; /* the caller's; the core only keeps them */
    void *pool;
    uint64_t pinned_end; /* 0 unless it is pinned */
    uint64_t scan_id;    /* the last footprint that took all of it */
    struct allocation *prev, *next;
};

enum piece_kind { PIECE_PLAIN, PIECE_TENSOR, PIECE_FREED };

struct piece {
    uint64_t start, end;
    RB_ENTRY(piece) node;
    struct allocation *allocation;
    enum piece_kind kind;
    bool is_live; /* a plain or tensor piece that is not live is new: no work has written it */
    uint64_t scan_id;
    bool scan_wanted;
    struct usage usage;
    struct piece *prev, *next; /* among the new pieces */
};

struct pieces {
    struct pages *pages;
    RB_HEAD(piece_tree, piece) tree;
    struct piece *fresh;
};

/* Visits the pieces that overlap a range, given the first of them. */
#define FOR_EACH_PIECE(item, first, to)                                        \
    for (struct piece *item = (first); (item) != NULL && (item)->start < (to); \
         (item) = pieces_next(item))

struct piece *pieces_find(const struct pieces *pieces, uint64_t address);
/* The first piece that ends after the address. */
struct piece *pieces_from(const struct pieces *pieces, uint64_t address);
struct piece *pieces_next(struct piece *piece);

/* Adds a new, plain piece that takes the allocation to `end`. */
bool pieces_extend(struct pieces *pieces, struct allocation *allocation, uint64_t end);
void pieces_remove_allocation(struct pieces *pieces, const struct allocation *allocation);
/* Makes the range one new or freed piece. False if that cannot be; its bytes are then live. */
bool pieces_assign(struct pieces *pieces, uint64_t start, uint64_t end, enum piece_kind kind);

/* Work may have written the new pieces in the range, or all of them. */
void pieces_make_live(struct pieces *pieces, uint64_t start, uint64_t end);
void pieces_make_all_live(struct pieces *pieces);
/* Makes even the freed bytes of the range live. */
void pieces_revive(struct pieces *pieces, uint64_t start, uint64_t end);

/* When any of the page's pieces is next needed. */
struct prospect pieces_prospect(const struct pieces *pieces, const struct page *page);

#endif
