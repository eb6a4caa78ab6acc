/* What to change, ranked. Every saving is worked out from the run's own findings. */
#ifndef MEMSHIM_CORE_PROFILE_ADVICE_ADVICE_H
#define MEMSHIM_CORE_PROFILE_ADVICE_ADVICE_H

#include "core/profile/analysis/findings.h"

enum { MOST_ADVICE = 28, ADVICE_TEXT_BYTES = 1024 };

enum priority { PRIORITY_LOW, PRIORITY_MEDIUM, PRIORITY_HIGH };

struct advice {
    const char *id, *title;
    enum priority priority;
    unsigned cards_to_get; /* beyond those in use; a larger one counts as 1 */
    bool alters_results;   /* the job would compute something else, or less exactly */
    char evidence[ADVICE_TEXT_BYTES], change[ADVICE_TEXT_BYTES];
    /* Each is 0 where the change does not save that. */
    uint64_t saved_bytes, saved_traffic_bytes;
    double saved_ns; /* a step */
};

struct advice_list {
    size_t count;
    struct advice items[MOST_ADVICE];
};

/* It allocates nothing. The result is good until the next call. */
const struct advice_list *advice_for(const struct run *run, const struct findings *findings);

#endif
