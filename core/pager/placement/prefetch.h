/* Starts the *moves ahead*: the evictions and fetches that the policy wants before any launch needs
 * them, so that copies overlap the GPU's computation. The pager has no thread for this. It calls
 * this module from the program's launches and waits. */
#ifndef MEMSHIM_CORE_PAGER_PLACEMENT_PREFETCH_H
#define MEMSHIM_CORE_PAGER_PLACEMENT_PREFETCH_H

#include "core/pager/state/space.h"

/* Starts as many moves ahead as the copy queues have room for. The fetches leave `spared_frames`
 * device frames for a launch that is waiting for frames. Otherwise the launch and the policy could
 * take the same frame from each other without end. */
void prefetch_move_ahead(struct space *space, uint32_t spared_frames);

#endif
