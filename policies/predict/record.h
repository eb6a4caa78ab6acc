/* The record is the `predict` policy's log of page uses, kept in a ring buffer that covers at least
 * the last step if its maximum size allows. Each use stores its *gap*: the number of launches until
 * the page is next used or *dies*, which means that its tensors are freed. predict.c writes the
 * record, and outline.c reads it.
 *
 * Most programs give their tensors the same addresses in every step. So if a page is used at the
 * same point as in the last step, its next use is predicted to follow after the same gap. This
 * prediction works even for pages that several tensors share, and for tensors that are used one
 * part at a time. If addresses change between steps, the record predicts nothing about an
 * individual page, but it still says how many gaps begin at each launch and how long they last. */
#ifndef MEMSHIM_POLICIES_PREDICT_RECORD_H
#define MEMSHIM_POLICIES_PREDICT_RECORD_H

#include "core/ring.h"
#include "policies/policy.h"

/* The initial and the maximum number of uses in the ring, and the size of the `offsets` table. */
enum { RECORD_USES = 1 << 18, RECORD_MOST_USES = 1 << 23, RECORD_OFFSETS = 1 << 16 };

struct page_use {
    uint32_t time; /* the launch's number, modulo 2^32 */
    uint32_t page;
    /* The number of launches until the page is next used or dies. Until that happens the value is a
     * prediction, or 0 if there is no prediction. */
    uint32_t gap;
    bool dies;        /* the gap ends with the page's death, and not with a use */
    bool is_repeated; /* the launch makes more than one pass over the page */
    bool is_clean;    /* an eviction after this use would probably need no copy */
    /* The page differed from its host copy when it was last evicted after this use. The value
     * carries over to the same use in later steps. */
    bool was_changed;
};

/* Links a page to its latest use in the record. The caller keeps one zero-initialized trail for
 * each page. */
struct trail {
    uint64_t last_use;   /* the use's number in the ring; 0 if there is none or the page has died */
    uint32_t gap_before; /* launches between that use and the one before it, or 0 */
};

struct record {
    const struct policy_view *view;
    struct ring ring;
    /* The next three fields index the uses of the launch one period before `recalled_at`. */
    uint64_t recalled_at;
    uint64_t first, end; /* the half-open range of the uses' numbers */
    /* A hash table from a page to its use's number minus `first`. The table is never cleared, so
     * each lookup must be checked against the use's `page`. */
    uint32_t offsets[RECORD_OFFSETS];
    struct page_use uses[RECORD_MOST_USES];
};

/* Initializes a record, which the caller must have zeroed. */
void record_init(struct record *record, const struct policy_view *view);
/* Records that the current launch uses the page, and would send `link_bytes` over PCIe if the page
 * were on the host. Returns the page's predicted next use, which is unknown unless the page was
 * used at this point of the last step. */
struct next_use record_use(struct record *record, struct trail *trail, uint32_t page,
                           uint64_t link_bytes);
/* Updates the page's latest use from the facts that the pager reports. Clears `facts->is_clean` if
 * that use has `was_changed` set. */
void record_facts(struct record *record, struct trail *trail, struct page_facts *facts);
/* Records, in the page's latest use, whether the page matched its host copy when it was evicted. */
void record_comparison(struct record *record, const struct trail *trail, bool was_clean);
/* Returns the number of the first remembered use at or after the launch `time`. If there is none,
 * returns the number that the next recorded use will get. */
uint64_t record_first_from(struct record *record, uint64_t time);

/* Returns the use with this number, or NULL if it has been dropped from the ring or has not been
 * recorded yet. */
static inline struct page_use *record_at(struct record *record, uint64_t number) {
    const struct ring *ring = &record->ring;
    return ring_holds(ring, number) ? &record->uses[ring_index(ring, number)] : NULL;
}

#endif
