#include "core/pager/track/cleanliness.h"

enum {
    /* Host copies may pin the overflow divided by this, on top of the overflow itself. Pages that
     * keep their copies are evicted first, so the same ones come and go. Without a bound, every
     * page of a frozen model would end up with a copy. */
    OVERFLOW_DIVISOR = 2,
    /* A job that barely overflows may still have this many. */
    FEWEST_COPIES = 8,
    /* A kind of use changes sides after at most this many comparisons that contradict its score. */
    HIGHEST_SCORE = 3,
    /* One in so many uses that probably write leaves the copy, in case that guess was wrong. */
    RETRIED_EVERY = 16,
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
    page->use_count = 0;
    return copies < FEWEST_COPIES + totals->most_on_host / OVERFLOW_DIVISOR;
}

bool cleanliness_note_use(struct cleanliness *page, struct cleanliness_totals *totals,
                          uint64_t kind) {
    uint16_t index = (uint16_t)(kind % USE_KINDS);
    for (size_t i = 0; i < page->use_count; i++) {
        if (page->uses[i] == index) {
            return true;
        }
    }
    if (page->use_count < REMEMBERED_USES) {
        page->uses[page->use_count++] = index;
    }
    return totals->scores[index] >= 0 || ++totals->suspected_uses % RETRIED_EVERY == 0;
}

/* One wasted copy after a useful one is no reason to back off: weights change once in each step. */
void cleanliness_waste(struct cleanliness *page) {
    *page =
        (struct cleanliness){.wasted = page->was_clean ? 0 : MIN(page->wasted + 1, MOST_WASTED)};
}

/* A change is blamed on the use with the lowest score, and on none if two share that. */
static void blame(const struct cleanliness *page, struct cleanliness_totals *totals) {
    int8_t *lowest = NULL;
    bool is_tied = false;
    for (size_t i = 0; i < page->use_count; i++) {
        int8_t *score = &totals->scores[page->uses[i]];
        if (lowest == NULL || *score <= *lowest) {
            is_tied = lowest != NULL && *score == *lowest;
            lowest = score;
        }
    }
    if (lowest != NULL && !is_tied && page->use_count < REMEMBERED_USES) {
        *lowest = (int8_t)MAX(*lowest - 1, -HIGHEST_SCORE);
    }
}

void cleanliness_learn(struct cleanliness *page, struct cleanliness_totals *totals,
                       bool was_clean) {
    if (!was_clean) {
        blame(page, totals);
        cleanliness_waste(page);
        return;
    }
    for (size_t i = 0; i < page->use_count; i++) {
        int8_t *score = &totals->scores[page->uses[i]];
        *score = (int8_t)MIN(*score + 1, HIGHEST_SCORE);
    }
    *page = (struct cleanliness){.was_clean = true};
}
