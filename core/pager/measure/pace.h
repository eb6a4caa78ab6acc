/* Measures what a policy needs in order to plan: how long a page takes to cross PCIe, and how long
 * each launch computes. Its input is *spans*, which are intervals on a GPU stream that the
 * stopwatch has timed.
 *
 * Launches are not timed themselves. What is timed is a *stall*, a point between launches where the
 * stream may have to wait for the pager. The GPU is taken to be busy from the end of one stall to
 * the start of the next. That time, less the estimated cost of using host pages in place, is shared
 * equally among the launches between the two. */
#ifndef MEMSHIM_CORE_PAGER_MEASURE_PACE_H
#define MEMSHIM_CORE_PAGER_MEASURE_PACE_H

#include "core/pager/measure/history.h"
#include "core/pager/types.h"

/* The latest PACE_SAMPLES measurements of the time for one page. */
struct samples {
    float page_ns[PACE_SAMPLES];
    uint32_t count;
};

struct pace {
    struct history *history;
    struct policy_view *view; /* this module keeps the view's `costs` up to date */
    uint32_t remaps;          /* how many timed remaps the mean in `costs` stands for */
    /* Samples of copies toward each tier, while the other direction of PCIe is idle and while it is
     * busy (duplex), and of kernels that use host pages in place. */
    struct samples copies[TIERS], duplex_copies[TIERS], in_place;
    /* The launch before the latest stall whose timing has been read, and when that stall ended. */
    uint64_t timed_launch, timed_ns;
    uint64_t stall_launch; /* the launch before the latest stall that has been started */
    double compute_ns;     /* the total over all launches that have been timed */
    float mean_launch_ns;  /* a moving average of the launches' compute times */
    /* The totals when pace_follow_load last began to measure a step. */
    struct {
        uint64_t launch, fetched_bytes;
        double compute_ns;
    } load_since;
};

/* What pace_see_span needs to know of a timed span, as the indices of its notes. */
enum {
    PACE_NOTE_LAUNCH,    /* for a stall: the latest launch that is ahead of it on the GPU */
    PACE_NOTE_IS_DUPLEX, /* for a copy: the other direction has enough queued to stay busy */
};

/* Updates the page costs or the launches' compute times from a span whose timing has been read. */
void pace_see_span(struct pace *pace, const struct timed_span *span, uint64_t start_ns,
                   uint64_t duration_ns);
/* Estimates how heavily fetches load PCIe. `fetched_bytes` is the running total. Once a step, it
 * sets `load` to the time that the step's fetches take at the measured speed, divided by the time
 * for which the GPU computed. */
void pace_follow_load(struct pace *pace, uint64_t fetched_bytes, float *load);
/* Returns the *lead*, which is how many launches the host may queue ahead of the GPU. Call it at
 * most once for each launch, since it updates a moving average. */
uint32_t pace_lead(struct pace *pace);

#endif
