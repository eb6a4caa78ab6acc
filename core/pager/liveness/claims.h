/* Translates a launch's footprint (core/footprint.h) into *claims*: the ranges of managed memory
 * that the work may touch. launch.c keeps the claimed pages mapped and unmoved while the work runs,
 * and fetches those that the work is expected to use.
 *
 * A footprint mostly holds bare pointers, so each pointer is widened to its tensor, to the freed
 * tensors in their grace period at that address, or else to its whole allocation. A claim that is
 * too large costs only time, but a claim that is too small would let a page move under the work. */
#ifndef MEMSHIM_CORE_PAGER_LIVENESS_CLAIMS_H
#define MEMSHIM_CORE_PAGER_LIVENESS_CLAIMS_H

#include "core/pager/state/state.h"

struct claim {
    struct space *space;
    uint64_t start, end;
    struct use use;
    bool has_new;  /* the range may hold new extents, which this work makes live */
    bool is_whole; /* the range lies in one extent, so `next_use` applies to all of it */
    struct next_use next_use;
};

/* A growable array of claims. Start with {0}. Its memory is reused from one launch to the next. */
struct claims {
    struct claim *items;
    size_t count, capacity;
};

#define FOR_EACH_CLAIM(item, claims)                                                               \
    for (const struct claim *item = (claims)->items,                                               \
                            *item##_end = (claims)->count > 0 ? (item) + (claims)->count : (item); \
         (item) != item##_end; (item)++)

/* Returns whether the work is expected to use the range, so that its pages are worth fetching. */
static inline bool claim_is_used(const struct claim *claim) {
    return claim->use.passes > 0;
}

/* Replaces `claims` with those of a footprint for work on `device`. Returns false if the work may
 * touch more than the claims, because the footprint is incomplete or memory ran out. With
 * `runs_now`, the uses of tensors are also recorded in the history; pass false during a capture. */
bool claims_take(struct claims *claims, struct pager *pager, int device,
                 const struct footprint *footprint, bool runs_now);

#endif
