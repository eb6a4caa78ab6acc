/* Chooses which idle pages to keep on the host, so that the rest fit on the device with few copies.
 * A slot's *overflow* is the number of its live pages beyond the device's capacity, and the choice
 * of pages that makes up for it is the *cover*. A page is *away* while it is on the host.
 *
 * It goes through the coming slots, and wherever one overflows it sends away the idle pages that
 * are due last, as Belady's algorithm does. It compares dirty, clean and dying pages by
 * cover_worth. Copies are taken to be instant here, so a page leaves at the last moment and comes
 * back at the last moment. plan.h adds the timing. */
#ifndef MEMSHIM_POLICIES_PREDICT_COVER_H
#define MEMSHIM_POLICIES_PREDICT_COVER_H

#include "policies/predict/outline.h"

enum { NO_SLOT = UINT16_MAX };

/* Pages, counted by their kind and by the slot in which they are due. */
struct census {
    int32_t pages[IDLE_KINDS][OUTLINE_SLOTS + 1];
};

/* Where a plan starts from, and how far it looks. */
struct situation {
    const struct outline *outline;
    uint32_t first, end; /* the slots to plan: the current one, and one past the last */
    float first_share;   /* the fraction of the first slot that is still to come */
    int32_t capacity;    /* device frames, less the live pages that the outline does not expect */
    struct census on_device, on_host;
};

/* An allowance to evict `count` pages, none of which is due before the slot `earliest_due`. */
struct victims {
    int32_t count;
    uint32_t earliest_due;
};

struct covered_slot {
    int32_t room;      /* frames to spare if no more pages leave; negative for an overflow */
    int32_t spare;     /* frames to spare with the chosen pages away */
    int32_t due;       /* of the pages that are on the host now, those needed up to this slot */
    int32_t fetches;   /* copies to the device that this slot and those before it need */
    int32_t evictions; /* copies to the host that this slot and those before it need */
    /* The earliest slot in which a page that leaves for this slot is due, or NO_SLOT if none
     * leaves. Dying pages are not counted. */
    uint16_t last_victim;
    /* The slot in which the next page to leave would be due, or 0 if no idle page remains. Dying
     * pages are not counted. */
    uint16_t next_victim;
};

struct cover {
    struct covered_slot slots[OUTLINE_SLOTS];
    struct victims chosen[IDLE_KINDS]; /* the pages on the device now that are chosen to leave */
    uint32_t last_choice;              /* the last slot for which one of those leaves */
    int32_t on_host;                   /* how many pages are on the host now */
    uint32_t most_live;
    /* For each slot, the sum over the earlier slots of their overflow plus one. */
    float pressure_before[OUTLINE_SLOTS + 2];
    /* Scratch space for cover_choose: the idle pages on the device, the pages that are away, and
     * those idle pages that are already idle now. */
    struct census idle, away, idle_now;
};

static inline int32_t situation_overflow(const struct situation *situation, uint32_t slot) {
    return (int32_t)situation->outline->slots[slot].live_pages - situation->capacity;
}

/* Computes the cover in one pass over the situation's slots. */
void cover_choose(struct cover *cover, const struct situation *situation);
/* Returns the benefit of keeping a page away from `slot` until the slot `due`. It is the sum over
 * those slots of their overflow plus one, divided by the number of copies that it takes. */
float cover_worth(const struct cover *cover, enum idle_kind kind, uint32_t slot, uint32_t due);

#endif
