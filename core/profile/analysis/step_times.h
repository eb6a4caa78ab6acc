/* Measures how long steps take, for the findings. A *mark* is a reading of the GPU's clock and of
 * the pager's counters at the end of a step. Several short steps may share one mark. The first and
 * the latest KEPT_MARKS marks are kept.
 *
 * The *steady* steps are the later half of the latest marks. *Warm-up* runs from the first launch
 * until a step takes at most a tenth longer than the steady step. */
#ifndef MEMSHIM_CORE_PROFILE_ANALYSIS_STEP_TIMES_H
#define MEMSHIM_CORE_PROFILE_ANALYSIS_STEP_TIMES_H

#include "core/base.h"

enum { KEPT_MARKS = 64 };

/* The running totals at the end of a step. */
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
    uint64_t origin_ns; /* the time of the first launch */
    uint64_t rule;  /* the definition of a step that the marks follow (see profile_step_count) */
    uint64_t count; /* the number of marks under that rule */
    struct step_mark first[KEPT_MARKS], latest[KEPT_MARKS]; /* `latest` is a ring buffer */
};

/* `step_ns` is the median duration of the steady steps, and `mean_ns` is their mean duration. The
 * other doubles are means per step over the same steps. */
struct steady_step {
    double step_ns; /* 0 if too few steps were timed */
    double mean_ns, stalled_ns, moved_bytes, in_place_bytes;
    double collective_ns, collective_bytes, in_place_ns, digested_bytes;
    uint64_t warm_up_steps, warm_up_ns; /* 0 if the end of warm-up is not known */
};

/* Adds a mark. If `rule` differs from that of the earlier marks, they are discarded first. */
void step_times_add(struct step_times *times, uint64_t rule, struct step_mark mark);
/* Returns the duration in nanoseconds of the step that ended `marks` marks ago, or 0 if that step
 * is not kept. If several steps share the mark, the result is their mean. */
double step_times_ago(const struct step_times *times, uint64_t marks);
/* Returns the steady step, or all zeros if there are fewer than three marks. */
struct steady_step step_times_steady(const struct step_times *times);

/* Iterates over the kept marks in order. Pass NULL for the first. Returns NULL after the last. */
const struct step_mark *step_times_after(const struct step_times *times,
                                         const struct step_mark *mark);

#endif
