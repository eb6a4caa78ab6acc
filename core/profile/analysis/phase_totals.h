/* The phases as the report shows them. Those of different models that serve one purpose, such as
 * training, are merged. */
#ifndef MEMSHIM_CORE_PROFILE_ANALYSIS_PHASE_TOTALS_H
#define MEMSHIM_CORE_PROFILE_ANALYSIS_PHASE_TOTALS_H

#include "core/profile/analysis/findings.h"

struct phase_total {
    const char *name;
    uint64_t entries, duration_ns, peak_bytes, traffic_bytes;
    bool is_measured; /* its duration and its traffic */
};

struct phase_totals {
    const char *note; /* what is missing, or NULL */
    size_t count;
    struct phase_total list[PHASES]; /* in the order in which they first came */
};

/* This function allocates nothing, so it may run in a signal handler. The result is valid until the
 * next call of the function. */
const struct phase_totals *phase_totals_of(const struct run *run, const struct findings *findings);

#endif
