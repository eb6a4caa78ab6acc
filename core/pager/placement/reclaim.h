/* Finds device frames, for launches that need them and for the policy's moves ahead.
 * Discardable pages give theirs up first, since that costs no copy. */
#ifndef MEMSHIM_CORE_PAGER_PLACEMENT_RECLAIM_H
#define MEMSHIM_CORE_PAGER_PLACEMENT_RECLAIM_H

#include "core/pager/state/space.h"

enum progress {
    PROGRESS_MADE,
    PROGRESS_LATER, /* once work or a move has finished */
    PROGRESS_NEVER,
};

/* Starts the page toward the device. `needed` pages, this one included, are waiting for frames. */
enum progress reclaim_fetch(struct space *space, const struct page *page, uint32_t needed);
/* Works toward holding no more device frames than the budget allows. MADE means that it is so. */
enum progress reclaim_shed(struct space *space);
/* Makes a device frame available, if that needs no copy. */
bool reclaim_one_frame(struct space *space);
/* Frames that are free or soon will be. Negative while the space is over its budget. */
int64_t reclaim_frames_in_sight(const struct space *space);

#endif
