/* The ranked list of changes that would help the job, for the report and the summary on stderr.
 * Every saving is computed from the run's own findings. adviser.h connects the files that produce
 * the advice, and docs/advice.md says when each item is given. */
#ifndef MEMSHIM_CORE_PROFILE_ADVICE_ADVICE_H
#define MEMSHIM_CORE_PROFILE_ADVICE_ADVICE_H

#include "core/profile/analysis/findings.h"

/* MOST_ADVICE must be at least the number of items that all the topics can add together. */
enum { MOST_ADVICE = 28, ADVICE_TEXT_BYTES = 1024 };

enum priority { PRIORITY_LOW, PRIORITY_MEDIUM, PRIORITY_HIGH };

struct advice {
    const char *id, *title; /* `id` is the stable name in the report */
    enum priority priority;
    /* 0 if the present cards are enough; 1 for a larger card; otherwise the number of GPUs
     * needed. */
    unsigned cards_to_get;
    bool alters_results; /* the job would compute something else, or less exactly */
    /* What was observed, and what to do. */
    char evidence[ADVICE_TEXT_BYTES], change[ADVICE_TEXT_BYTES];
    /* The savings in peak memory, in PCIe traffic per step, and in time per step. Each is 0 if the
     * change saves none, or if the saving is not known. In a few items `saved_bytes` is not a fall
     * in the peak: for example, it is the refused size in "out_of_memory", and the memory that was
     * allocated again in "reuse". */
    uint64_t saved_bytes, saved_traffic_bytes;
    double saved_ns;
};

struct advice_list {
    size_t count;
    struct advice items[MOST_ADVICE];
};

/* Returns the advice, the best first. The result is valid until the next call. Nothing is
 * allocated. */
const struct advice_list *advice_for(const struct run *run, const struct findings *findings);

#endif
