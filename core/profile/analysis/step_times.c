#include "core/profile/analysis/step_times.h"

/* Warm-up ends with the first step that takes at most this many times the steady step. */
#define WARM_FACTOR 1.1

enum { FEWEST_MARKS = 3 };

void step_times_add(struct step_times *times, uint64_t rule, struct step_mark mark) {
    times->count = rule == times->rule ? times->count : 0;
    times->rule = rule;
    if (times->count < KEPT_MARKS) {
        times->first[times->count] = mark;
    }
    times->latest[times->count++ % KEPT_MARKS] = mark;
}

static const struct step_mark *mark_ago(const struct step_times *times, uint64_t marks) {
    return &times->latest[(times->count - 1 - marks) % KEPT_MARKS];
}

static double step_between(const struct step_mark *from, const struct step_mark *to) {
    return (double)saturating_sub(to->at_ns, from->at_ns) / (double)MAX(to->steps - from->steps, 1);
}

double step_times_ago(const struct step_times *times, uint64_t marks) {
    return marks + 1 < MIN(times->count, KEPT_MARKS)
               ? step_between(mark_ago(times, marks + 1), mark_ago(times, marks))
               : 0;
}

/* Uses insertion sort, since qsort may allocate and this function may run in a signal handler. */
static double median_of_latest(const struct step_times *times, size_t count) {
    double sorted[KEPT_MARKS] = {0};
    for (size_t i = 0; i < count; i++) {
        double step_ns = step_times_ago(times, i);
        size_t at = i;
        for (; at > 0 && sorted[at - 1] > step_ns; at--) {
            sorted[at] = sorted[at - 1];
        }
        sorted[at] = step_ns;
    }
    return (sorted[(count - 1) / 2] + sorted[count / 2]) / 2;
}

struct steady_step step_times_steady(const struct step_times *times) {
    size_t kept = MIN(times->count, KEPT_MARKS);
    if (kept < FEWEST_MARKS) {
        return (struct steady_step){0};
    }
    const struct step_mark *from = mark_ago(times, kept / 2);
    const struct step_mark *to = mark_ago(times, 0);
    double steps = (double)MAX(to->steps - from->steps, 1);
    struct steady_step steady = {
        .step_ns = median_of_latest(times, kept / 2),
        .mean_ns = step_between(from, to),
        .stalled_ns = (double)(to->stalled_ns - from->stalled_ns) / steps,
        .moved_bytes = (double)(to->moved_bytes - from->moved_bytes) / steps,
        .in_place_bytes = (double)(to->in_place_bytes - from->in_place_bytes) / steps,
        .in_place_ns = MAX(to->in_place_ns - from->in_place_ns, 0) / steps,
        .digested_bytes = (double)(to->digested_bytes - from->digested_bytes) / steps,
        .collective_ns = (double)(to->collective_ns - from->collective_ns) / steps,
        .collective_bytes = (double)(to->collective_bytes - from->collective_bytes) / steps};
    for (size_t i = 0; times->has_origin && i + 1 < kept && steady.warm_up_steps == 0; i++) {
        if (step_between(&times->first[i], &times->first[i + 1]) <= WARM_FACTOR * steady.step_ns) {
            steady.warm_up_steps = times->first[i].steps;
            steady.warm_up_ns = saturating_sub(times->first[i].at_ns, times->origin_ns);
        }
    }
    return steady;
}

const struct step_mark *step_times_after(const struct step_times *times,
                                         const struct step_mark *mark) {
    uint64_t kept = MIN(times->count, KEPT_MARKS);
    for (uint64_t i = 0; i < 2 * kept; i++) {
        const struct step_mark *next =
            i < kept ? &times->first[i] : mark_ago(times, 2 * kept - 1 - i);
        if (mark == NULL || next->launch > mark->launch) {
            return next;
        }
    }
    return NULL;
}
