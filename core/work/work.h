/* What happens around each launch, copy and memset.
 *
 *     if (work_announce(manager, &work)) { take work.footprint }
 *     work_begin(manager, &work);
 *     ...submit it, without the lock...
 *     work_end(manager, &work);
 *
 * From begin until the work has finished on the GPU, no page that it may touch moves. */
#ifndef MEMSHIM_CORE_WORK_WORK_H
#define MEMSHIM_CORE_WORK_WORK_H

#include "core/work/footprint.h"
#include "core/work/lifetimes.h"

struct work {
    struct lane *lane;
    struct actor *actor; /* may be NULL */
    struct footprint *footprint;
    int device;
    uint32_t signature; /* the same for the same kind of work */
    bool bounded;
    bool is_kernel;
    bool scanned; /* set by work_announce */
};

/* Returns whether the footprint is needed, which it is not while everything fits. */
bool work_announce(struct manager *manager, struct work *work);
/* Fetches what the work uses and may wait for that. Fails only if a page cannot be mapped. */
enum status work_begin(struct manager *manager, struct work *work);
void work_end(struct manager *manager, struct work *work);

#endif
