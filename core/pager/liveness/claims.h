/* A footprint in the pager's terms: each pointer widened to the tensor, the deferred free or the
 * allocation behind it. */
#ifndef MEMSHIM_CORE_PAGER_LIVENESS_CLAIMS_H
#define MEMSHIM_CORE_PAGER_LIVENESS_CLAIMS_H

#include "core/pager/state/state.h"

struct claim {
    struct space *space;
    uint64_t start, end;
    struct use use;
    bool has_new;  /* it may hold tensors that this work makes live */
    bool is_whole; /* `next_use` stands for all of it */
    struct next_use next_use;
};

/* Start with {0}; it keeps its memory from one launch to the next. */
struct claims {
    struct claim *items;
    size_t count, capacity;
};

#define FOR_EACH_CLAIM(item, claims)                                                               \
    for (const struct claim *item = (claims)->items,                                               \
                            *item##_end = (claims)->count > 0 ? (item) + (claims)->count : (item); \
         (item) != item##_end; (item)++)

static inline bool claim_is_used(const struct claim *claim) {
    return claim->use.passes > 0;
}

/* False if the footprint may be larger than the claims. The uses of work that `runs_now` go into
 * the history. */
bool claims_take(struct claims *claims, struct pager *pager, int device,
                 const struct footprint *footprint, bool runs_now);

#endif
