/* Fetches pages on demand, for a launch, a lock or a request from the program. These functions
 * repeat the attempts of reclaim.h, and wait between them (waiting.h) until a frame is free and the
 * page may move. */
#ifndef MEMSHIM_CORE_PAGER_PLACEMENT_FETCH_H
#define MEMSHIM_CORE_PAGER_PLACEMENT_FETCH_H

#include "core/pager/placement/waiting.h"

/* Waits until the page's fetch has started, or the page is no longer on the host. `needed` is how
 * many pages the caller needs device frames for, this page included. Returns STATUS_NO_MEMORY if
 * waiting cannot free a frame or the policy never moves pages, or STATUS_BLOCKED if the wait was
 * given up. */
enum status fetch_start_unlocking(struct pager *pager, struct space *space, const struct page *page,
                                  uint32_t needed, struct wait *wait);
/* Fetches the page and waits until it has arrived. Returns false if the page stays on the host. */
bool fetch_unlocking(struct pager *pager, struct space *space, const struct page *page,
                     struct wait *wait);

/* Returns whether `page_count` pages fit in 90% of the device's capacity. The margin keeps a job
 * that hovers around the limit from fetching at every free. */
bool fetch_has_room_for(const struct space *space, uint32_t page_count);
/* Fetches every page on the host, provided that fetch_has_room_for all of the space's pages. */
void fetch_all_unlocking(struct pager *pager, struct space *space);

#endif
