#include "core/pager/track/pace.h"

enum { FEWEST_LAUNCHES = 256 };

void pace_follow(struct pace *pace, const struct stopwatch *stopwatch, uint64_t launch,
                 uint32_t period, uint64_t page_bytes, uint64_t fetched_bytes) {
    if (period == 0 || launch - pace->launch < MAX(period, FEWEST_LAUNCHES)) {
        return;
    }
    const struct span_totals *totals = stopwatch->totals;
    uint64_t busy_ns =
        saturating_sub(stopwatch->last_ns,
                       totals[SPAN_STALL].duration_ns + totals[SPAN_UNBOUNDED_STALL].duration_ns);
    uint64_t bytes = totals[TIER_DEVICE].bytes + totals[TIER_HOST].bytes;
    if (pace->launch != 0 && busy_ns > pace->busy_ns && bytes > 0) {
        double copy_ns = (double)(totals[TIER_DEVICE].duration_ns + totals[TIER_HOST].duration_ns) /
                         (double)bytes * (double)page_bytes;
        pace->launches_a_copy =
            (float)(copy_ns * (double)(launch - pace->launch) / (double)(busy_ns - pace->busy_ns));
        double fetches = (double)(fetched_bytes - pace->fetched_bytes) / (double)page_bytes;
        pace->link_load = (float)(copy_ns * fetches / (double)(busy_ns - pace->busy_ns));
    }
    pace->launch = launch;
    pace->busy_ns = busy_ns;
    pace->fetched_bytes = fetched_bytes;
}
