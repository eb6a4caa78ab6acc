/* The outline is the `predict` policy's forecast of up to two coming steps. It is built from the
 * record (record.h) by assuming that the last step repeats, and is the input of cover.h and plan.h.
 *
 * Planning launch by launch would be too slow, so the outline groups consecutive launches into
 * *slots*. For each slot it gives the number of live pages, the compute time, and the gaps that
 * begin in the slot. A *gap* is the interval from a use of a page until the page is *due*, that is,
 * until it is used again or is freed (*dies*). A page can be kept on the host during a gap. The
 * outline holds only counts of pages, and no page numbers. */
#ifndef MEMSHIM_POLICIES_PREDICT_OUTLINE_H
#define MEMSHIM_POLICIES_PREDICT_OUTLINE_H

#include "policies/predict/record.h"
#include "policies/predict/tunables.h"

/* Classifies a gap by the copies that are needed to keep the page on the host during the gap. */
enum gap_kind {
    GAP_DIRTY, /* one copy to the host, and one copy back */
    GAP_CLEAN, /* only the copy back, since the host already has the page's bytes */
    GAP_DYING, /* only the copy to the host, since the page dies without another use */
    GAP_KINDS,
};

/* A number of pages whose gaps are of the same kind, begin in the same slot and end in the same
 * later slot. */
struct gap_group {
    uint16_t due; /* the slot in which the gaps end */
    uint16_t kind;
    uint32_t pages;
};

struct slot {
    uint64_t start;       /* the number of the slot's first launch */
    uint32_t live_pages;  /* the maximum over the slot's launches */
    uint32_t first_group; /* an index into the outline's `groups` */
    float start_ns;       /* the GPU's compute time from the start of the outline to this slot */
};

enum { OUTLINE_GROUPS = 16 * OUTLINE_SLOTS };

/* `slots[slot_count]` is a sentinel that stands for all the time after the outline. The groups
 * whose gaps begin in a slot run from that slot's `first_group` up to the next slot's
 * `first_group`. */
struct outline {
    uint32_t slot_count;
    uint64_t stale_at; /* the launch halfway through the outline, at which it must be rebuilt */
    uint64_t work;     /* the cost of building the outline: the launches and uses that were read */
    struct slot slots[OUTLINE_SLOTS + 1];
    struct gap_group groups[OUTLINE_GROUPS];
    /* Scratch space for outline_make: the index of the latest group with each kind and due slot. */
    uint32_t group_at[GAP_KINDS][OUTLINE_SLOTS + 1];
};

/* Builds the outline, starting at the current launch. The period in the record's view must not be
 * 0. */
void outline_make(struct outline *outline, struct record *record);
/* Returns the slot that holds the launch `time`, or `first` if that is later. Returns `slot_count`
 * for a launch beyond the outline. It uses exponential search, which is quickest for slots near
 * `first`. */
uint32_t outline_slot_of(const struct outline *outline, uint32_t first, uint64_t time);
/* Adds `launches`, which may be negative, to the start of every slot after the slot `current`. Each
 * slot keeps at least one launch. */
void outline_shift(struct outline *outline, uint32_t current, int32_t launches);

#endif
