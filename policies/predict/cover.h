/* Chooses which pages the `predict` policy keeps on the host between their uses, so that the other
 * pages fit on the device with few copies. outline.h defines *slot*, *gap*, *due* and the three
 * kinds of gap. A slot's *overflow* is the number of its live pages beyond the device's capacity. A
 * page is *away* while it is on the host, and the *cover* is a choice of pages to be away that
 * makes up for the overflow of every slot.
 *
 * cover_choose makes one pass over the coming slots. Its *candidates* in a slot are the device
 * pages that are between uses. Wherever too few pages are away, it evicts the candidates that are
 * due last, as Belady's algorithm does. Dirty, clean and dying pages need different numbers of
 * copies, so it chooses among the kinds by cover_worth.
 *
 * The cover treats copies as instantaneous, so each page is evicted at the last moment and fetched
 * at the last moment. plan.h adds the time that the copies take. */
#ifndef MEMSHIM_POLICIES_PREDICT_COVER_H
#define MEMSHIM_POLICIES_PREDICT_COVER_H

#include "policies/predict/outline.h"

enum { NO_SLOT = UINT16_MAX };

/* Pages, counted by their kind and by the slot in which they are due. */
struct census {
    int32_t pages[GAP_KINDS][OUTLINE_SLOTS + 1];
};

/* The input of a cover and a plan: where the pages are now, and which slots to plan. */
struct situation {
    const struct outline *outline;
    uint32_t first, end; /* the current slot, and one past the last slot to plan */
    float first_share;   /* the fraction of the first slot that is still to come */
    int32_t capacity;    /* device frames, less the live pages that the outline does not expect */
    struct census on_device, on_host;
};

/* An allowance to evict `count` pages that are due in the slot `earliest_due` or later. */
struct victims {
    int32_t count;
    uint32_t earliest_due;
};

/* The cover's results for one slot. */
struct covered_slot {
    /* The device frames that are free in this slot if no more pages are evicted, and host pages are
     * fetched only when they are due. A negative value is the number of frames that are missing. */
    int32_t room;
    /* The device frames that are free in this slot after the cover's evictions. */
    int32_t spare;
    /* The next three fields are running totals from the current slot up to and including this slot.
     * `due` counts the pages that are on the host now and are needed by then. */
    int32_t due;
    int32_t fetches;   /* copies to the device, including those of pages that the cover evicts */
    int32_t evictions; /* copies to the host; the eviction of a clean page is not counted */
    /* The earliest due slot among the pages that are evicted to make room in this slot, or NO_SLOT
     * if there are none. Dying pages are not counted. */
    uint16_t last_victim;
    /* The latest due slot among the remaining candidates, which is when one more evicted page would
     * have to be back. It is 0 if no candidate remains. Dying pages are not counted. */
    uint16_t next_victim;
};

struct cover {
    struct covered_slot slots[OUTLINE_SLOTS];
    /* The cover's evictions of pages that are on the device and between uses already. Only these
     * evictions can start now. */
    struct victims chosen[GAP_KINDS];
    uint32_t last_choice; /* the last slot that needs one of the `chosen` evictions */
    int32_t on_host;      /* how many pages are on the host now */
    uint32_t most_live;   /* the peak number of live pages in the planned slots */
    /* Prefix sums for cover_worth: for each slot, the sum of (overflow + 1) over the earlier slots.
     * A negative overflow counts as 0. */
    float pressure_before[OUTLINE_SLOTS + 2];
    /* Scratch space for cover_choose: the candidates, the pages that are away, and the candidates
     * that are between uses already at the current launch. */
    struct census candidates, away, candidates_now;
};

/* Returns the slot's overflow in pages, which is negative if the device has frames to spare. */
static inline int32_t situation_overflow(const struct situation *situation, uint32_t slot) {
    return (int32_t)situation->outline->slots[slot].live_pages - situation->capacity;
}

/* Computes the cover in one pass over the situation's slots. */
void cover_choose(struct cover *cover, const struct situation *situation);
/* Returns the benefit of keeping a page on the host from `slot` until the slot `due`. The benefit
 * is the sum of (overflow + 1) over those slots, divided by the number of copies that this kind of
 * gap needs. Call it only after cover_choose. */
float cover_worth(const struct cover *cover, enum gap_kind kind, uint32_t slot, uint32_t due);

#endif
