#include "core/pager/memory/cleanliness.h"
#include "core/pager/tunables.h"

bool cleanliness_decide_on_copy(struct cleanliness *page, const struct cleanliness_totals *totals,
                                uint32_t copies) {
    if (totals->link_load > 0 && totals->link_load < BUSY_LINK_LOAD) {
        return false;
    }
    if (page->skipped < (1U << page->wasted) - 1) {
        page->skipped++;
        return false;
    }
    return copies < TRIAL_COPIES + totals->most_on_host / COPIES_DIVISOR &&
           (page->was_clean || copies < TRIAL_COPIES + 2 * totals->clean_pages);
}

void cleanliness_learn(struct cleanliness *page, struct cleanliness_totals *totals,
                       bool was_clean) {
    totals->clean_pages += (uint32_t)was_clean - page->was_clean;
    *page = (struct cleanliness){.was_clean = was_clean,
                                 .wasted = was_clean ? 0 : MIN(page->wasted + 1, MOST_WASTED)};
}
