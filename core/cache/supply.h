/* Finds device frames, for launches that need them and for the policy's moves ahead.
 * Hollow pages give theirs up first, since that costs no copy. */
#ifndef MEMSHIM_CORE_CACHE_SUPPLY_H
#define MEMSHIM_CORE_CACHE_SUPPLY_H

#include "core/cache/cache.h"

enum progress {
    PROGRESS_MADE,
    PROGRESS_LATER, /* once work or a move has finished */
    PROGRESS_NEVER,
};

/* Starts the page toward the device. `needed` pages, this one included, are waiting for frames. */
enum progress supply_fetch(struct cache *cache, struct page *page, uint32_t needed);
/* Works toward holding no more device frames than the budget allows. MADE means that it is so. */
enum progress supply_shed(struct cache *cache);
/* Starts what moves the policy wants, and there is room for. */
void supply_move_ahead(struct cache *cache);

#endif
