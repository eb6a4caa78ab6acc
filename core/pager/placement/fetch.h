/* Bringing a page to the device for someone who waits for it. */
#ifndef MEMSHIM_CORE_PAGER_PLACEMENT_FETCH_H
#define MEMSHIM_CORE_PAGER_PLACEMENT_FETCH_H

#include "core/pager/placement/waiting.h"

/* Waits until the page is on its way, or there. `needed` pages, this one included, want frames. */
enum status fetch_start_unlocking(struct pager *pager, struct space *space, const struct page *page,
                                  uint32_t needed, struct wait *wait);
/* Waits until it is there. */
bool fetch_unlocking(struct pager *pager, struct space *space, const struct page *page,
                     struct wait *wait);

/* Well under the limit, so that a job that hovers around it does not fetch at every free. */
bool fetch_has_room_for(const struct space *space, uint32_t page_count);
/* Brings everything home, if there is such room for it. */
void fetch_all_unlocking(struct pager *pager, struct space *space);

#endif
