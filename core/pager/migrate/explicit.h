/* Moves that the program asks for. They take every page that the range touches, keep the safety
 * rules like any other move, and answer STATUS_BLOCKED when those do not allow one. The space must
 * have a policy that moves pages. */
#ifndef MEMSHIM_CORE_PAGER_MIGRATE_EXPLICIT_H
#define MEMSHIM_CORE_PAGER_MIGRATE_EXPLICIT_H

#include "core/pager/pager.h"

/* Waits until the pages are on the host, and gives their frames to the driver. Pinned ones stay. */
enum status explicit_offload(struct pager *pager, struct space *space, uint64_t start,
                             uint64_t end);
/* Starts the pages toward the device. */
enum status explicit_prefetch(struct pager *pager, struct space *space, uint64_t start,
                              uint64_t end);
/* Waits until the pages are on the device. On failure the range is not pinned. */
enum status explicit_pin(struct pager *pager, struct space *space, uint64_t start, uint64_t end);

#endif
