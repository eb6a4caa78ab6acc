/* Every use of a page in the last step, with what became of the page afterwards.
 *
 * Most programs give their tensors the same addresses in every step, so a page that is used when it
 * was a step ago will next be used when it was then. That holds for pages that several tensors
 * share, and for tensors that are used a part at a time. Where addresses change, the record says
 * nothing about any one page, but it still says how many pages fall idle when, and for how long. */
#ifndef MEMSHIM_POLICIES_PREDICT_RECORD_H
#define MEMSHIM_POLICIES_PREDICT_RECORD_H

#include "core/ring.h"
#include "policies/policy.h"

enum { RECORD_USES = 1 << 18, RECORD_MOST_USES = 1 << 23, RECORD_OFFSETS = 1 << 16 };

struct page_use {
    uint32_t time; /* modulo 2^32 */
    uint32_t page;
    /* Launches until the page is next used, or until it dies. It is a prediction until that has
     * happened, and 0 if there is none. */
    uint32_t gap;
    bool dies;
    bool is_repeated; /* the launch would send more than the page's size over PCIe */
    bool is_clean;    /* the page could probably leave after this use without a copy */
    bool was_changed; /* it was found not to be, in this step or an earlier one */
};

/* Kept with each page. Start with {0}. */
struct trail {
    uint64_t last_use;   /* its number, or 0 if the page has died since */
    uint32_t gap_before; /* launches between that use and the one before it, or 0 */
};

struct record {
    const struct policy_view *view;
    struct ring ring;
    uint64_t recalled_at;             /* the launch that the next three are for */
    uint64_t first, end;              /* the uses of the launch one period before it */
    uint32_t offsets[RECORD_OFFSETS]; /* among those, by page; an entry may be left from before */
    struct page_use uses[RECORD_MOST_USES];
};

/* The record must be all zeros before. */
void record_init(struct record *record, const struct policy_view *view);
/* The current launch uses the page. Returns its next use if it was used at this point a step ago.
 */
struct next_use record_use(struct record *record, struct trail *trail, uint32_t page,
                           uint64_t link_bytes);
/* Learns from what the pager says of the page, and clears `is_clean` if it knows better. */
void record_facts(struct record *record, struct trail *trail, struct page_facts *facts);
void record_comparison(struct record *record, const struct trail *trail, bool was_clean);
/* The number of the first use that is remembered from that time on. */
uint64_t record_first_from(struct record *record, uint64_t time);

/* NULL if the use has been forgotten, or is yet to come. */
static inline struct page_use *record_at(struct record *record, uint64_t number) {
    const struct ring *ring = &record->ring;
    return ring_holds(ring, number) ? &record->uses[ring_index(ring, number)] : NULL;
}

#endif
