#include "core/pager/track/cleanliness.h"

enum {
    /* Host copies may pin the overflow divided by this, on top of the overflow itself. Pages that
     * keep their copies are evicted first, so the same ones come and go. Without a bound, every
     * page of a frozen model would end up with a copy. */
    OVERFLOW_DIVISOR = 3,
    /* A page that was not clean last time gets a host copy only while there are fewer copies than
     * this, plus two for each page that was clean. A job that writes all that it fetches then pins
     * next to nothing for host copies. */
    TRIAL_COPIES = 8,
    /* Exponential back-off: after n wasted copies, a page gets none at its next 2^n - 1 fetches. */
    MOST_WASTED = 5,
};

/* While PCIe is busy for less than this share of the time, copies to the host hide behind the
 * computation, and skipping them saves no time. */
#define BUSY_LINK_LOAD 0.5F

bool cleanliness_wants_copy(struct cleanliness *page, const struct cleanliness_totals *totals,
                            uint32_t copies) {
    if (totals->link_load > 0 && totals->link_load < BUSY_LINK_LOAD) {
        return false;
    }
    if (page->skipped < (1U << page->wasted) - 1) {
        page->skipped++;
        return false;
    }
    return copies < TRIAL_COPIES + totals->most_on_host / OVERFLOW_DIVISOR &&
           (page->was_clean || copies < TRIAL_COPIES + 2 * totals->clean_pages);
}

void cleanliness_learn(struct cleanliness *page, struct cleanliness_totals *totals,
                       bool was_clean) {
    totals->clean_pages += (uint32_t)was_clean - page->was_clean;
    *page = (struct cleanliness){.was_clean = was_clean,
                                 .wasted = was_clean ? 0 : MIN(page->wasted + 1, MOST_WASTED)};
}
