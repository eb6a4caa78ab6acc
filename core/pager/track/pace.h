/* Turns the stopwatch's timed spans into what a plan needs: how long a page takes to cross PCIe,
 * and how long each launch computes.
 *
 * Launches are not timed themselves. The GPU was busy from the end of one timed stall to the start
 * of the next, and that time is shared among the launches between the two. */
#ifndef MEMSHIM_CORE_PAGER_TRACK_PACE_H
#define MEMSHIM_CORE_PAGER_TRACK_PACE_H

#include "core/pager/pager.h"
#include "core/pager/track/history.h"

enum { PACE_SAMPLES = 15, SHORTEST_LEAD_LAUNCHES = 32 };

/* The latest few times that one page took. */
struct samples {
    float page_ns[PACE_SAMPLES];
    uint32_t count;
};

struct pace {
    struct history *history;
    struct policy_view *view; /* its `costs` are kept current */
    uint64_t remap_bytes;     /* what PCIe copies in the time of one remap */
    struct samples copies[TIERS], duplex_copies[TIERS], in_place;
    uint64_t timed_launch, timed_ns; /* at the end of the latest stall that has been read */
    uint64_t stall_launch;           /* at the latest that has been started */
    double compute_ns;               /* of all launches so far */
    float mean_launch_ns;            /* of the latest few */
    struct {
        uint64_t launch, fetched_bytes;
        double compute_ns;
    } load_since;
};

/* What pace_see_span needs to know of a timed span, as the indices of its notes. */
enum {
    PACE_NOTE_LAUNCH,    /* for a stall: the latest launch that is ahead of it on the GPU */
    PACE_NOTE_IS_DUPLEX, /* for a copy: the other direction has work queued for all of its time */
};

void pace_see_span(struct pace *pace, const struct timed_span *span, uint64_t start_ns,
                   uint64_t duration_ns);
/* Once a step has passed, sets `load` to the time that the step's fetches took on PCIe, over the
 * time that the GPU computed. */
void pace_follow_load(struct pace *pace, uint64_t fetched_bytes, float *load);
/* How many launches the host may be ahead of the GPU. Call it once for each launch. */
uint32_t pace_lead(struct pace *pace);

#endif
