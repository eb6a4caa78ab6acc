/* The coming launches as the record foretells them, cut into slots that are short enough to plan
 * with and few enough to plan quickly. */
#ifndef MEMSHIM_POLICIES_PREDICT_OUTLINE_H
#define MEMSHIM_POLICIES_PREDICT_OUTLINE_H

#include "policies/predict/record.h"
#include "policies/predict/tunables.h"

/* What it takes to have a page away from the device while it is idle. */
enum idle_kind {
    IDLE_DIRTY, /* a copy each way */
    IDLE_CLEAN, /* only the copy back */
    IDLE_DYING, /* only the copy out, since it dies without another use */
    IDLE_KINDS,
};

/* Pages that fall idle in the same slot, and are due in the same later one. */
struct idle_group {
    uint16_t due; /* a slot */
    uint16_t kind;
    uint32_t pages;
};

struct slot {
    uint64_t start;      /* its first launch */
    uint32_t live_pages; /* the most at any of its launches */
    uint32_t first_group;
    float start_ns; /* for how long the GPU computes before it */
};

enum { OUTLINE_GROUPS = 16 * OUTLINE_SLOTS };

/* One more slot follows the last, and stands for all later time. */
struct outline {
    uint32_t slot_count;
    uint64_t stale_at; /* from this launch on it does not reach far enough ahead */
    uint64_t work;     /* the launches and uses that were read to make it */
    struct slot slots[OUTLINE_SLOTS + 1];
    struct idle_group groups[OUTLINE_GROUPS];
    uint32_t group_at[IDLE_KINDS][OUTLINE_SLOTS + 1]; /* the latest group with that kind and due */
};

/* Outlines the launches from the current one on. The view must have a period. */
void outline_make(struct outline *outline, struct record *record);
/* The slot of that launch, or `first` if that is later. The search is quickest near `first`. */
uint32_t outline_slot_of(const struct outline *outline, uint32_t first, uint64_t time);

#endif
