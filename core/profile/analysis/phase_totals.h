/* The job's phases (allocations/phases.h) as the report shows them. Phases of different models that
 * serve the same purpose, such as training, are merged under one name. */
#ifndef MEMSHIM_CORE_PROFILE_ANALYSIS_PHASE_TOTALS_H
#define MEMSHIM_CORE_PROFILE_ANALYSIS_PHASE_TOTALS_H

#include "core/profile/analysis/findings.h"

struct phase_total {
    const char *name;
    /* `entries` counts changes from another phase. */
    uint64_t entries, duration_ns, peak_bytes, traffic_bytes;
    /* False if the phase shared a timed interval with another, or if several GPUs were used. Even
     * if it is true, a `duration_ns` of 0 means that the phase was not timed. */
    bool is_measured;
};

struct phase_totals {
    const char *note; /* a sentence on why some figures are missing, or NULL */
    size_t count;
    struct phase_total list[PHASES]; /* in order of first appearance */
};

/* The list is empty if no model was called, or if the profile gave up following calls. This
 * function allocates nothing, so it may run in a signal handler. The result is valid until the next
 * call of the function. */
const struct phase_totals *phase_totals_of(const struct run *run, const struct findings *findings);

#endif
