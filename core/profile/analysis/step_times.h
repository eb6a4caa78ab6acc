/* How long steps take, from marks on the GPU's clock.
 *
 * The *steady* steps are the later half of those that are kept. *Warm-up* runs from the first
 * launch until steps are within a tenth of the steady one. */
#ifndef MEMSHIM_CORE_PROFILE_ANALYSIS_STEP_TIMES_H
#define MEMSHIM_CORE_PROFILE_ANALYSIS_STEP_TIMES_H

#include "core/base.h"

enum { KEPT_MARKS = 64 };

/* Totals so far, at the end of a step. */
struct step_mark {
    uint64_t steps, at_ns;
    uint64_t stalled_ns, moved_bytes, in_place_bytes;
    uint64_t collective_ns, collective_bytes;
    double in_place_ns;
    uint64_t launch, digested_bytes;
};

/* Start with {0}. */
struct step_times {
    bool has_origin;
    uint64_t origin_ns; /* of the first launch */
    uint64_t rule;      /* under which these steps were counted */
    uint64_t count;
    struct step_mark first[KEPT_MARKS], latest[KEPT_MARKS];
};

/* The step is a median. The rest are means over the same steps, which take `mean_ns` each. */
struct steady_step {
    double step_ns; /* 0 if too few were timed */
    double mean_ns, stalled_ns, moved_bytes, in_place_bytes;
    double collective_ns, collective_bytes, in_place_ns, digested_bytes;
    uint64_t warm_up_steps, warm_up_ns; /* 0 if it is not known */
};

/* A new rule starts them afresh. */
void step_times_add(struct step_times *times, uint64_t rule, struct step_mark mark);
/* Of the step that ended so many marks ago; 0 if it is not kept. */
double step_times_ago(const struct step_times *times, uint64_t marks);
struct steady_step step_times_steady(const struct step_times *times);

/* Iterates over the kept marks in order. Pass NULL for the first. Returns NULL after the last. */
const struct step_mark *step_times_after(const struct step_times *times,
                                         const struct step_mark *mark);

#endif
