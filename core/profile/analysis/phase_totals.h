/* The job's phases (allocations/phases.h) as the report shows them. Phases of different models that
 * serve the same purpose, such as training, are merged under one name. */
#ifndef MEMSHIM_CORE_PROFILE_ANALYSIS_PHASE_TOTALS_H
#define MEMSHIM_CORE_PROFILE_ANALYSIS_PHASE_TOTALS_H

#include "core/profile/analysis/findings.h"

struct phase_total {
    const char *name;
    /* `entries` counts changes from another phase. */
    uint64_t entries, duration_ns, peak_bytes, traffic_bytes;
    bool is_measured; /* the duration and the traffic are known */
};

struct phase_totals {
    const char *note; /* a sentence on why some figures are missing, or NULL */
    size_t count;
    struct phase_total list[PHASES]; /* in order of first appearance */
};

/* This function allocates nothing, so it may run in a signal handler. The result is valid until the
 * next call of the function. */
const struct phase_totals *phase_totals_of(const struct run *run, const struct findings *findings);

#endif
