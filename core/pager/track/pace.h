/* How many launches run in the time that PCIe takes for a page, from what the stopwatch has timed.
 */
#ifndef MEMSHIM_CORE_PAGER_TRACK_PACE_H
#define MEMSHIM_CORE_PAGER_TRACK_PACE_H

#include "core/pager/track/stopwatch.h"

/* Start with {0}. */
struct pace {
    uint64_t launch, busy_ns, fetched_bytes; /* at the last reading */
    /* Both are 0 until they are known. */
    float launches_a_copy;
    float link_load; /* the time that fetches take on PCIe, over the time that the GPU computes */
};

/* It takes a reading once a step has passed. */
void pace_follow(struct pace *pace, const struct stopwatch *stopwatch, uint64_t launch,
                 uint32_t period, uint64_t page_bytes, uint64_t fetched_bytes);

#endif
