/* The page table of one device: what backs each page, and what is known of its bytes.
 *
 * A page in use always owns a frame. It is *live* if any of its bytes matter, and else
 * *discardable*: it changes frames without a copy. A discardable page on the host is left unmapped,
 * which saves the two slowest remap calls, until work that may touch it is submitted. */
#ifndef MEMSHIM_CORE_PAGER_MEMORY_PAGES_H
#define MEMSHIM_CORE_PAGER_MEMORY_PAGES_H

#include "core/pager/memory/frames.h"
#include "core/pager/track/timeline.h"
#include "policies/policy.h"

enum page_list {
    PAGES_DISCARDABLE, /* discardable, on the device, and free to go; oldest first */
    PAGES_UNMAPPED,    /* in use */
    PAGES_VACANT,      /* with a frame, but in no allocation */
    PAGES_ON_HOST,
    PAGE_LISTS,
};

struct move;

struct page {
    struct frame *frame;
    struct move *move;
    uint64_t live_bytes; /* freed tensors in their grace count again, so it may exceed the size */
    uint64_t busy_seq;   /* the last bounded work that may touch it */
    uint64_t free_seq;   /* freed bytes stay live until this work is done */
    struct next_use next_use;
    uint32_t allocations, deferred_frees, pins, holds, hints;
    float importance; /* if it has hints */
    bool mapped;
    bool in_graph; /* a graph may use even its freed bytes */
    bool counted_live;
    enum place place; /* as the policy was last told */
    struct {
        struct page *prev, *next;
    } links[PAGE_LISTS];
};

struct pages {
    const struct timeline *timeline;
    struct frames frames;
    uint64_t start;
    unsigned shift;
    struct page *table;
    uint32_t high_water; /* no page from here on was ever used */
    uint32_t backed, live_on_host;
    struct page *lists[PAGE_LISTS];
    uint32_t counts[PAGE_LISTS];
    const struct policy *policy;
    void *policy_state;
    struct policy_view view;
    uint64_t remaps, failed_remaps;
};

/* Visits the pages that a non-empty range overlaps. */
#define FOR_EACH_PAGE(item, pages, from, to)                                                \
    for (struct page *item = pages_at(pages, from), *item##_last = pages_at(pages, (to)-1); \
         (item) <= item##_last; (item)++)

static inline bool pages_contain(const struct pages *pages, uint64_t address) {
    return (address - pages->start) >> pages->shift < pages->view.page_count;
}

static inline struct page *pages_at(const struct pages *pages, uint64_t address) {
    return &pages->table[(address - pages->start) >> pages->shift];
}

static inline uint32_t pages_number(const struct pages *pages, const struct page *page) {
    return (uint32_t)(page - pages->table);
}

static inline uint64_t pages_address(const struct pages *pages, const struct page *page) {
    return pages->start + ((uint64_t)pages_number(pages, page) << pages->shift);
}

static inline uint64_t pages_overlap(const struct pages *pages, const struct page *page,
                                     uint64_t start, uint64_t end) {
    uint64_t address = pages_address(pages, page);
    return MIN(end, address + pages->view.page_bytes) - MAX(start, address);
}

static inline bool page_is_live(const struct page *page) {
    return page->live_bytes > 0 || page->in_graph || page->pins > 0;
}

static inline bool page_is_on(const struct page *page, enum tier tier) {
    return page->frame != NULL && page->frame->tier == tier;
}

/* Rule 2, and for a discardable page rule 7: whether no queued work can care if it moves. */
bool pages_may_move(const struct pages *pages, const struct page *page);

/* Brings the lists and the policy up to date after any change to the page. */
void pages_refile(struct pages *pages, struct page *page);
/* A launch uses the page, and its next use is new. */
void pages_note_use(struct pages *pages, struct page *page);
void pages_note_importance(struct pages *pages, struct page *page);
/* Makes a discardable page the last to be dropped. */
void pages_renew(struct pages *pages, struct page *page);
void pages_add_live(struct pages *pages, uint64_t start, uint64_t end, int sign);

/* The rest make remap calls. Each leaves the page with its old frame if it fails. */
bool pages_map(struct pages *pages, struct page *page);
/* Gives the page another frame or none, and the old one to the pool. */
bool pages_set_frame(struct pages *pages, struct page *page, struct frame *frame, bool maps);

#endif
