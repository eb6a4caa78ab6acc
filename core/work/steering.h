/* Moves that the program asks for. They take every page that the range touches, keep the safety
 * rules like any other move, and answer STATUS_BLOCKED when those do not allow one. The cache must
 * have a policy that moves pages. */
#ifndef MEMSHIM_CORE_WORK_STEERING_H
#define MEMSHIM_CORE_WORK_STEERING_H

#include "core/work/manager.h"

/* Waits until the pages are on the host, and gives their frames to the driver. Pinned ones stay. */
enum status steering_offload(struct manager *manager, struct cache *cache, uint64_t start,
                             uint64_t end);
/* Starts the pages toward the device. */
enum status steering_prefetch(struct manager *manager, struct cache *cache, uint64_t start,
                              uint64_t end);
/* Waits until the pages are on the device. On failure the range is not pinned. */
enum status steering_pin(struct manager *manager, struct cache *cache, uint64_t start,
                         uint64_t end);

#endif
