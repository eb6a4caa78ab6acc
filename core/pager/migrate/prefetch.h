/* The moves that a policy wants before any launch asks: early evictions, and prefetches. */
#ifndef MEMSHIM_CORE_PAGER_MIGRATE_PREFETCH_H
#define MEMSHIM_CORE_PAGER_MIGRATE_PREFETCH_H

#include "core/pager/memory/space.h"

/* Starts those that there is room for. */
void prefetch_move_ahead(struct space *space);

#endif
