/* Guesses whether a page that comes to the device will still be clean when it leaves.
 *
 * Keeping its host copy costs pinned memory and two digests, so that is done only where it is
 * likely to save time. The guess comes from earlier comparisons alone. A wrong one costs only time.
 */
#ifndef MEMSHIM_CORE_PAGER_TRACK_CLEANLINESS_H
#define MEMSHIM_CORE_PAGER_TRACK_CLEANLINESS_H

#include "core/base.h"

/* Of one page. Start with {0}. */
struct cleanliness {
    bool was_clean;  /* its last host copy saved most of a copy */
    uint8_t wasted;  /* how many host copies in a row have not */
    uint8_t skipped; /* fetches since the last of those */
};

/* Of one device. Start with {0}. */
struct cleanliness_totals {
    uint32_t clean_pages;  /* that have `was_clean` set */
    uint32_t most_on_host; /* live pages, which is the overflow */
    float link_load;       /* as in struct pace; 0 until it is known */
};

/* The page is being fetched, and `copies` other pages have host copies. */
bool cleanliness_wants_copy(struct cleanliness *page, const struct cleanliness_totals *totals,
                            uint32_t copies);
/* Its host copy has ended: it was compared, or the page's tensors were freed first. */
void cleanliness_learn(struct cleanliness *page, struct cleanliness_totals *totals, bool was_clean);

#endif
