/* The page table of one device: what backs each page, and what is known of its bytes.
 *
 * A page in use always owns a frame. It is *live* if any of its bytes matter, and else
 * *discardable*: it changes frames without a copy. A page on the device may keep the host frame
 * that it came from as a *host copy*. It is *clean* if digests show that it still equals that copy,
 * and only the pieces that differ are copied when it leaves.
 *
 * A page on the host is left unmapped, which saves a cuMemSetAccess and a cuMemUnmap, until work
 * that may touch it is submitted. Until then a discardable one may have only the promise of a
 * frame.
 *
 * Pages are read-only outside pages.c. They change by the transitions below, each of which asserts
 * the rules and brings the lists and the policy up to date. */
#ifndef MEMSHIM_CORE_PAGER_MEMORY_PAGES_H
#define MEMSHIM_CORE_PAGER_MEMORY_PAGES_H

#include "core/checks.h"
#include "core/pager/memory/cleanliness.h"
#include "core/pager/memory/frames.h"
#include "core/pager/sync/timeline.h"
#include "core/pager/tunables.h"
#include "policies/policy.h"

enum page_list {
    PAGES_DISCARDABLE, /* discardable, on the device, and free to go; oldest first */
    PAGES_UNMAPPED,    /* in an allocation, but not mapped */
    PAGES_VACANT,      /* with a frame, but in no allocation */
    PAGES_ON_HOST,
    PAGES_SPARE_HOST_FRAME, /* discardable, with a real host frame that it can spare; oldest first
                             */
    /* A collective uses the page, and may not end for a long time. Until the collective ends, the
     * pager does not expect the page to free its frame, and no launch waits to fetch the page. */
    PAGES_IN_COLLECTIVE,
    PAGE_LISTS,
};

struct page {
    struct frame *frame;
    struct frame *target; /* of a move that is in flight */
    struct frame *copy;   /* on the host, with the bytes that the page was fetched with */
    uint64_t live_bytes;  /* freed tensors in their grace count again, so it may exceed the size */
    struct stamp busy;    /* the bounded work that may touch it */
    struct stamp collectives; /* the collectives among `busy`, which may wait for other ranks */
    uint64_t free_seq;        /* freed bytes stay live until this work is done */
    uint64_t moved_seq;       /* the latest work that had been submitted when its last move ended */
    uint64_t lost_seq; /* the latest work submitted when it last changed frames without a copy */
    uint32_t unused_since; /* when it became vacant or began to lend, or got its host copy */
    struct next_use next_use;
    uint64_t last_use; /* the latest launch that used it under pressure */
    struct cleanliness cleanliness;
    uint32_t allocations, deferred_frees, device_locks, holds, hints;
    float importance; /* if it has hints */
    bool mapped;
    bool gave_up; /* that copy runs on, but no remap follows it */
    bool is_kept; /* even its freed bytes may be used, as by a graph */
    /* The page had `is_kept` when memshim made the framework free its allocation. A graph may still
     * use the page, so it stays live. */
    bool is_orphaned;
    bool is_ceded; /* the program maps memory of its own here */
    /* Some of the page's bytes were discarded, and no new tensor has covered the
     * whole page since. */
    bool has_discarded;
    bool counted_live;
    enum place place; /* as the policy was last told */
    struct {
        struct page *prev, *next;
    } links[PAGE_LISTS];
};

enum { MOST_REGIONS = 16 };

/* Addresses, reserved in one piece. Pages are numbered through the regions in turn. */
struct region {
    uint64_t start, size_bytes;
    uint32_t first, end;
};

struct pages {
    const struct timeline *timeline;
    struct frames frames;
    struct region regions[MOST_REGIONS];
    unsigned region_count;
    unsigned shift;
    const struct page *table;
    uint32_t high_water; /* no page from here on was ever used */
    uint32_t backed, live_on_host;
    struct cleanliness_totals cleanliness;
    bool keeps_all;         /* nothing is discardable any more */
    uint32_t moving[TIERS]; /* toward each, and not given up */
    struct page *lists[PAGE_LISTS];
    uint32_t counts[PAGE_LISTS];
    const struct policy *policy;
    void *policy_state;
    struct policy_view view;
    /* The timeline's collective_progress at the last scan of the PAGES_IN_COLLECTIVE list. */
    uint64_t collective_progress;
    uint64_t remaps, failed_remaps, given_up;
};

/* Visits the pages that a non-empty range overlaps. */
#define FOR_EACH_PAGE(item, pages, from, to)                                                      \
    for (const struct page *item = pages_at(pages, from), *item##_last = pages_at(pages, (to)-1); \
         (item) <= item##_last; (item)++)

#define FOR_EACH_REGION(item, pages)                   \
    for (const struct region *item = (pages)->regions; \
         (item) < (pages)->regions + (pages)->region_count; (item)++)

static inline bool pages_contain(const struct pages *pages, uint64_t address) {
    FOR_EACH_REGION (region, pages) {
        if (address - region->start < region->size_bytes) {
            return true;
        }
    }
    return false;
}

static inline const struct page *pages_at(const struct pages *pages, uint64_t address) {
    const struct region *region = pages->regions;
    while (address - region->start >= region->size_bytes) {
        region++;
    }
    return &pages->table[region->first + ((address - region->start) >> pages->shift)];
}

static inline uint32_t pages_number(const struct pages *pages, const struct page *page) {
    return (uint32_t)(page - pages->table);
}

static inline uint64_t pages_address(const struct pages *pages, const struct page *page) {
    uint32_t number = pages_number(pages, page);
    const struct region *region = pages->regions;
    while (number >= region->end) {
        region++;
    }
    return region->start + ((uint64_t)(number - region->first) << pages->shift);
}

static inline uint64_t pages_overlap(const struct pages *pages, const struct page *page,
                                     uint64_t start, uint64_t end) {
    uint64_t address = pages_address(pages, page);
    return MIN(end, address + pages->view.page_bytes) - MAX(start, address);
}

static inline bool page_is_live(const struct page *page) {
    return page->live_bytes > 0 || page->is_kept || page->is_orphaned || page->device_locks > 0;
}

static inline bool page_is_on(const struct page *page, enum tier tier) {
    return page->frame != NULL && page->frame->tier == tier;
}

static inline bool page_is_moving(const struct page *page) {
    return page->target != NULL && !page->gave_up;
}

static inline bool page_is_in_collective(const struct page *page) {
    return page->links[PAGES_IN_COLLECTIVE].prev != NULL;
}

/* Whether the page's frame can be taken without a copy, once this rank's own work has finished. */
static inline bool page_can_spare_frame(const struct page *page) {
    return !page_is_live(page) && page->holds == 0 && !page_is_in_collective(page);
}

/* Returns the tier that the page would move to. Giving a frame of either tier to a page that has
 * only a promise counts as a move to the device. */
static inline enum tier page_heading(const struct page *page) {
    return page->frame->tier == TIER_HOST ? TIER_DEVICE : TIER_HOST;
}

static inline bool pages_is_reserved(const struct pages *pages, const struct page *page) {
    return page->frame == &pages->frames.reservation;
}

/* Rule 2, and for a discardable page rule 7: whether no queued work can care if it moves. */
bool pages_may_move(const struct pages *pages, const struct page *page);

/* Looks only at the head of the list. NULL if none there may move. */
const struct page *pages_first_movable(const struct pages *pages, enum page_list list);

/* The page's allocations and live bytes. A `sign` is 1 to add and -1 to take away. */
void pages_join_allocation(struct pages *pages, const struct page *page);
void pages_leave_allocation(struct pages *pages, const struct page *page);
void pages_add_live(struct pages *pages, uint64_t start, uint64_t end, int sign);
void pages_add_deferred_free(struct pages *pages, uint64_t start, uint64_t end, int sign);
/* Rule 7: any byte that is allocated now may be used, freed or not. */
void pages_keep_allocated(struct pages *pages);
/* Sets or clears `is_orphaned`. The flag is set only on a page that has `is_kept`. */
void pages_orphan(struct pages *pages, const struct page *page, bool is_orphaned);
void pages_cede(const struct page *page, bool is_ceded);

/* Locks and placement hints. Locking a page on the device gives up its eviction. */
void pages_lock_on_device(struct pages *pages, const struct page *page, int sign);
void pages_hint(struct pages *pages, const struct page *page, int sign, float importance);
/* The policy learns of it with the page's next change. */
void pages_expect(const struct page *page, struct next_use next_use);
struct page_facts pages_facts(const struct pages *pages, const struct page *page);
/* A tensor or allocation begins in the page, or covers it if `is_whole`. A discardable page becomes
 * the last to be dropped. */
void pages_renew(struct pages *pages, const struct page *page, bool is_whole);

/* A launch first holds each page that it uses, so that the page is not evicted while the launch
 * waits. The launch then claims every page that it may touch. A claim maps the page and keeps the
 * page from moving until the launch is done. */
void pages_hold(struct pages *pages, const struct page *page, struct next_use next_use);
bool pages_claim(struct pages *pages, const struct page *page, const struct launch *launch,
                 bool was_held);
/* Takes the pages whose collectives have finished off PAGES_IN_COLLECTIVE. */
void pages_end_collectives(struct pages *pages);

/* The page's host copy. Call pages_decide_on_copy once for each fetch, and pages_note_comparison
 * after each comparison of the page with its copy. */
bool pages_decide_on_copy(struct pages *pages, const struct page *page);
void pages_note_comparison(struct pages *pages, const struct page *page, bool was_clean);
/* Returns to the pool the host copies that have been kept for `age` seconds. */
void pages_drop_copies(struct pages *pages, uint32_t age);

/* Its frame. These make remap calls, and one that fails leaves the page with its old frame. */
bool pages_map(struct pages *pages, const struct page *page);
/* For an idle page. It keeps its frame, and is mapped again when work may touch it. */
void pages_unmap(struct pages *pages, const struct page *page);
bool pages_back(struct pages *pages, const struct page *page, struct frame *frame, bool maps);
bool pages_unback(struct pages *pages, const struct page *page);
/* A page with nothing to copy takes another frame, or a promise. */
bool pages_swap_frame(struct pages *pages, const struct page *page, struct frame *frame);

/* A page's move begins when its first stage is queued, and ends when the last stage is done.
 * Giving up does nothing to a page that is not moving. If the page has a host copy, `target`
 * must be that copy. With `keeps_copy`, a fetch must already have stored the page's digests in
 * the host frame. */
void pages_begin_move(struct pages *pages, const struct page *page, struct frame *target);
void pages_give_up_move(struct pages *pages, const struct page *page);
void pages_end_move(struct pages *pages, const struct page *page, bool keeps_copy);

#endif
