/* The record holds every use of a page in the last step, with what became of the page afterwards.
 *
 * Most programs give their tensors the same addresses in every step. So if a page is used at the
 * same point as in the last step, its next use is predicted to follow after the same gap. That
 * holds even for pages that several tensors share, and for tensors that are used a part at a time.
 * Where addresses change, the record says nothing about any one page, but it still says how many
 * pages fall idle at each launch, and for how long. */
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
    bool was_changed; /* the latest comparison after this use, in any step, found a change */
};

/* Links a page to its latest use in the record. Each page has one, which starts as {0}. */
struct trail {
    uint64_t last_use;   /* its number in the ring, or 0 if there is none or the page has died */
    uint32_t gap_before; /* launches between that use and the one before it, or 0 */
};

struct record {
    const struct policy_view *view;
    struct ring ring;
    /* The next three fields index the uses of the launch one period before `recalled_at`. */
    uint64_t recalled_at;
    uint64_t first, end;              /* the range of their numbers */
    uint32_t offsets[RECORD_OFFSETS]; /* from `first`, hashed by page; an entry may be stale */
    struct page_use uses[RECORD_MOST_USES];
};

/* The caller must have zeroed the record. */
void record_init(struct record *record, const struct policy_view *view);
/* Records that the current launch uses the page. Returns the page's predicted next use, which is
 * unknown unless the page was used at this point a step ago. */
struct next_use record_use(struct record *record, struct trail *trail, uint32_t page,
                           uint64_t link_bytes);
/* Updates the page's latest use from the pager's facts. Clears `facts->is_clean` if a comparison
 * found the page changed after that use, in this step or an earlier one. */
void record_facts(struct record *record, struct trail *trail, struct page_facts *facts);
/* Records whether the page matched its host copy when it left the device. */
void record_comparison(struct record *record, const struct trail *trail, bool was_clean);
/* Returns the number of the first remembered use at or after that time, or of the next use to be
 * recorded if there is none. */
uint64_t record_first_from(struct record *record, uint64_t time);

/* NULL if the use has been forgotten, or is yet to come. */
static inline struct page_use *record_at(struct record *record, uint64_t number) {
    const struct ring *ring = &record->ring;
    return ring_holds(ring, number) ? &record->uses[ring_index(ring, number)] : NULL;
}

#endif
