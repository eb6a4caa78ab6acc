/* The moves that a policy wants before any launch asks: early evictions, and prefetches. */
#ifndef MEMSHIM_CORE_PAGER_PLACEMENT_PREFETCH_H
#define MEMSHIM_CORE_PAGER_PLACEMENT_PREFETCH_H

#include "core/pager/state/space.h"

/* Starts those that there is room for. */
/* It leaves the frames that a launch is waiting for, or the two could trade one for ever. */
void prefetch_move_ahead(struct space *space, uint32_t spared_frames);

#endif
