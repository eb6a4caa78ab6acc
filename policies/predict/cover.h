/* Chooses the idle intervals that cover the overflow for the least traffic.
 *
 * It goes through the coming slots, and wherever the live pages exceed the card it sends away the
 * idle pages that are due last, as Belady's algorithm does. Time plays no part here: a page leaves
 * at the last moment and comes back at the last moment. */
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
    uint32_t first, end; /* slots */
    float first_share;   /* of the first slot that is still to come */
    int32_t capacity;    /* device frames, less the live pages that the outline does not expect */
    struct census on_device, on_host;
};

/* So many pages on the device, none of which is due before that slot. */
struct victims {
    int32_t count;
    uint32_t earliest_due;
};

struct covered_slot {
    int32_t room;         /* frames to spare if no more pages leave; negative for an overflow */
    int32_t spare;        /* frames to spare with the chosen pages away */
    int32_t due;          /* of the pages that are on the host now, those needed up to this slot */
    int32_t fetches;      /* copies to the device that this slot and those before it need */
    int32_t evictions;    /* the same, to the host */
    uint16_t last_victim; /* when the last page that leaves for this slot is due, or NO_SLOT */
    uint16_t next_victim; /* when the page that would leave next is due, or 0 if there is none */
};

struct cover {
    struct covered_slot slots[OUTLINE_SLOTS];
    struct victims chosen[IDLE_KINDS]; /* among the pages that are on the device now */
    uint32_t last_choice;              /* the last slot for which one of those leaves */
    int32_t on_host;                   /* now */
    uint32_t most_live;
    float pressure_before[OUTLINE_SLOTS + 2]; /* the overflows of the earlier slots, added up */
    struct census idle, away, idle_now;       /* while it works */
};

static inline int32_t situation_overflow(const struct situation *situation, uint32_t slot) {
    return (int32_t)situation->outline->slots[slot].live_pages - situation->capacity;
}

/* It reads each slot from `first` to `end` once. */
void cover_choose(struct cover *cover, const struct situation *situation);
/* What it is worth to have a page away from `slot` until it is due: the overflow of the slots that
 * it relieves, for each copy that it takes. */
float cover_worth(const struct cover *cover, enum idle_kind kind, uint32_t slot, uint32_t due);

#endif
