/* What happens around each launch, copy and memset.
 *
 *     if (work_announce(manager, &work)) { take work.footprint }
 *     work_begin(manager, &work);
 *     ...submit it, without the lock...
 *     work_end(manager, &work);
 *
 * From begin until the work has finished on the GPU, no page that it may touch moves. */
#ifndef MEMSHIM_CORE_PAGER_LAUNCH_H
#define MEMSHIM_CORE_PAGER_LAUNCH_H

#include "core/pager/footprint.h"
#include "core/pager/track/lifetimes.h"

struct launch {
    struct tracker *tracker;
    struct thread_state *thread; /* may be NULL */
    struct footprint *footprint;
    int device;
    uint32_t signature; /* the same for the same kind of work */
    bool bounded;
    bool is_kernel;
    bool scanned; /* set by work_announce */
};

/* Returns whether the footprint is needed, which it is not while everything fits. */
bool launch_announce(struct pager *pager, struct launch *launch);
/* Fetches what the work uses and may wait for that. Fails only if a page cannot be mapped. */
enum status launch_begin(struct pager *pager, struct launch *launch);
void launch_end(struct pager *pager, struct launch *launch);

#endif
