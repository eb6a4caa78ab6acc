/* Predicts whether a page that is fetched will still be *clean*, that is unchanged, when it is
 * evicted. pages.c uses the prediction to decide whether the page keeps its host frame as a *host
 * copy*, which saves copying the clean parts back.
 *
 * Keeping a host copy costs pinned memory and two digests, so a copy is kept only where it is
 * likely to save time. The prediction rests on earlier comparisons alone. A wrong prediction costs
 * time, and never loses data. */
#ifndef MEMSHIM_CORE_PAGER_MEMORY_CLEANLINESS_H
#define MEMSHIM_CORE_PAGER_MEMORY_CLEANLINESS_H

#include "core/base.h"

/* The history of one page. Start with {0}. */
struct cleanliness {
    bool was_clean;  /* at least half of the page matched its last host copy */
    uint8_t wasted;  /* how many host copies in a row were not found clean */
    uint8_t skipped; /* fetches with no host copy since the last wasted one */
};

/* The totals for one device. Start with {0}. */
struct cleanliness_totals {
    uint32_t clean_pages;  /* how many pages have `was_clean` set */
    uint32_t most_on_host; /* the peak of live pages on the host, which is the overflow */
    float link_load;       /* how busy fetches keep PCIe (pace_follow_load); 0 until known */
};

/* Returns whether a page that is being fetched should keep a host copy. `copies` is how many other
 * pages have one. */
bool cleanliness_decide_on_copy(struct cleanliness *page, const struct cleanliness_totals *totals,
                                uint32_t copies);
/* Records the outcome of a host copy. A copy that was dropped before it could be compared, because
 * the page was freed or locked, counts as not clean. */
void cleanliness_learn(struct cleanliness *page, struct cleanliness_totals *totals, bool was_clean);

#endif
