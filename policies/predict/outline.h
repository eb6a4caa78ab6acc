/* The outline predicts the launches of up to two steps ahead, by assuming that the recorded step
 * repeats. It groups consecutive launches into *slots*, which are short enough to plan with and few
 * enough to plan quickly. A page is *idle* from one use until it is *due*, that is, until it is
 * used again or dies. */
#ifndef MEMSHIM_POLICIES_PREDICT_OUTLINE_H
#define MEMSHIM_POLICIES_PREDICT_OUTLINE_H

#include "policies/predict/record.h"
#include "policies/predict/tunables.h"

/* Classifies an idle page by the copies that it takes to keep it off the device until it is due. */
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
    float start_ns; /* the GPU's compute time from the start of the outline to this slot */
};

enum { OUTLINE_GROUPS = 16 * OUTLINE_SLOTS };

/* `slots[slot_count]` is a sentinel that stands for all later time. The groups that fall idle in a
 * slot run from its `first_group` up to that of the next slot. */
struct outline {
    uint32_t slot_count;
    uint64_t stale_at; /* the launch halfway through it, at which it must be renewed */
    uint64_t work;     /* the launches and uses that were read to make it */
    struct slot slots[OUTLINE_SLOTS + 1];
    struct idle_group groups[OUTLINE_GROUPS];
    uint32_t group_at[IDLE_KINDS][OUTLINE_SLOTS + 1]; /* the latest group with that kind and due */
};

/* Outlines the launches from the current one on. The view must have a period. */
void outline_make(struct outline *outline, struct record *record);
/* Returns the slot that holds that launch, but never one before `first`. A launch beyond the
 * outline gives `slot_count`. The search is quickest near `first`. */
uint32_t outline_slot_of(const struct outline *outline, uint32_t first, uint64_t time);
/* Moves every slot after the current one later by that many launches, or earlier if negative. */
void outline_shift(struct outline *outline, uint32_t current, int32_t launches);

#endif
