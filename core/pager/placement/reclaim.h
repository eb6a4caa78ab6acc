/* Frees device frames, for launches that need them, for the policy's early fetches, and to get back
 * under a limit. Discardable pages give up their frames first, since that costs no copy. After
 * that, the policy chooses pages to evict. Nothing here waits, so a caller that gets PROGRESS_LATER
 * waits and calls again. */
#ifndef MEMSHIM_CORE_PAGER_PLACEMENT_RECLAIM_H
#define MEMSHIM_CORE_PAGER_PLACEMENT_RECLAIM_H

#include "core/pager/state/space.h"

enum progress {
    PROGRESS_MADE,
    PROGRESS_LATER, /* try again once some work or a move has finished */
    PROGRESS_NEVER, /* waiting would not help */
};

/* Starts fetching the page, or else starts evictions to make room. `needed` is how many pages are
 * waiting for frames, this page included. Returns PROGRESS_MADE if the fetch has started. */
enum progress reclaim_fetch(struct space *space, const struct page *page, uint32_t needed);
/* Releases device frames, and starts evictions, to bring the space within its device budget.
 * Returns PROGRESS_MADE once the space is within that budget. */
enum progress reclaim_shed(struct space *space);
/* Makes a device frame available if that needs no copy. Returns whether a frame is available. */
bool reclaim_one_frame(struct space *space);
/* Returns how many device frames are free or soon will be, counting evictions in flight and
 * discardable pages. The result may be negative while the space is over its budget. */
int64_t reclaim_frames_in_sight(const struct space *space);

#endif
