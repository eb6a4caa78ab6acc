/* The page table of one device: which frame backs each page, and what is known of the page's bytes.
 * pager.h defines the common terms, and docs/architecture.md has the numbered safety rules and a
 * diagram of a page's states.
 *
 * A page in use always has a frame or a reservation (frames.h). The page is *live* if any of its
 * bytes matter. Otherwise it is *discardable*, and changes frames without a copy. A page is
 * *vacant* if it still has a frame but nothing is allocated in it, no free in it is in its grace
 * period, and it is not orphaned (see `is_orphaned`). A page is *idle* if no queued or running work
 * may touch it.
 *
 * A page on the device may keep the host frame that it came from as a *host copy*. The page is
 * *clean* if digests (hashes that the GPU computes) show that it still equals that copy. An
 * eviction copies only the pieces that differ.
 *
 * A page on the host is usually left unmapped until work that may touch it is submitted, which
 * saves a cuMemSetAccess and a cuMemUnmap. Until then, a discardable page may have only a
 * reservation.
 *
 * Pages are read-only outside pages.c. They change through the functions below, which assert the
 * safety rules and keep the page lists and the policy up to date. */
#ifndef MEMSHIM_CORE_PAGER_MEMORY_PAGES_H
#define MEMSHIM_CORE_PAGER_MEMORY_PAGES_H

#include "core/checks.h"
#include "core/pager/memory/cleanliness.h"
#include "core/pager/memory/frames.h"
#include "core/pager/sync/timeline.h"
#include "core/pager/tunables.h"
#include "policies/policy.h"

enum page_list {
    PAGES_DISCARDABLE, /* on the device, and page_can_spare_frame holds; oldest first */
    PAGES_UNMAPPED,    /* with a frame or a reservation and not vacant, but not mapped */
    PAGES_VACANT,      /* vacant, as defined above; oldest first */
    PAGES_ON_HOST,     /* with a host frame or a reservation */
    /* The page has a pinned host frame, and page_can_spare_frame holds. Oldest first. */
    PAGES_SPARE_HOST_FRAME,
    /* A collective uses the page, and may not end for a long time. Until the collective ends, the
     * pager does not expect the page to free its frame, and no launch waits to fetch the page. */
    PAGES_IN_COLLECTIVE,
    PAGE_LISTS,
};

struct page {
    struct frame *frame;
    struct frame *target; /* the destination frame of a move in flight, or NULL */
    struct frame *copy;   /* the page's host copy, or NULL */
    /* This may exceed the page's size, because bytes that were freed and allocated again count
     * twice during the grace period. */
    uint64_t live_bytes;
    struct stamp busy;        /* the work that has claimed the page */
    struct stamp collectives; /* the collectives among `busy`, which may wait for other ranks */
    uint64_t free_seq;        /* a discardable page keeps its frame until this work is done */
    uint64_t moved_seq;       /* the latest work's number when the page's last move ended */
    uint64_t lost_seq; /* the latest work's number when the page's bytes were last discarded */
    /* The second at which the page became vacant, joined PAGES_SPARE_HOST_FRAME or got its host
     * copy. */
    uint32_t unused_since;
    struct next_use next_use;
    uint64_t last_use; /* the latest launch under pressure that used the page */
    struct cleanliness cleanliness;
    /* How many of each apply to the page: allocations, freed tensors in their grace period, locks
     * on the device, holds by launches that are being prepared, and hints from the program. */
    uint32_t allocations, deferred_frees, device_locks, holds, hints;
    float importance; /* valid only if `hints` is not 0 */
    bool mapped;
    bool gave_up; /* the move was given up: its queued stage runs on, but no remap follows */
    /* The page stays live while allocated, because a graph may use it or `keeps_all` is set. */
    bool is_kept;
    /* The page had `is_kept` when memshim made the framework free its allocation. A graph may still
     * use the page, so it stays live. */
    bool is_orphaned;
    bool is_ceded; /* the program maps memory of its own here */
    /* Some of the page's bytes were discarded, and no new tensor has covered the
     * whole page since. */
    bool has_discarded;
    bool counted_live; /* the page is counted in `view.live_pages` */
    enum place place;  /* as the policy was last told */
    struct {
        struct page *prev, *next;
    } links[PAGE_LISTS];
};

enum { MOST_REGIONS = 16 };

/* One address range from cuMemAddressReserve. Pages are numbered through the regions in order. */
struct region {
    uint64_t start, size_bytes;
    uint32_t first, end; /* the numbers of the region's first page, and of one past its last */
};

struct pages {
    const struct timeline *timeline;
    struct frames frames;
    struct region regions[MOST_REGIONS];
    unsigned region_count;
    unsigned shift; /* log2 of the page size */
    const struct page *table;
    uint32_t high_water; /* no page with this number or a higher one has ever had a frame */
    /* How many pages have a frame or a reservation, and how many have PLACE_HOST. */
    uint32_t backed, live_on_host;
    struct cleanliness_totals cleanliness;
    bool keeps_all; /* work has used discarded bytes, so every allocated page now stays live */
    uint32_t moving[TIERS]; /* the moves toward each tier that have not been given up */
    struct page *lists[PAGE_LISTS];
    uint32_t counts[PAGE_LISTS];
    const struct policy *policy;
    void *policy_state; /* NULL if the policy never moves a page */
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

/* Returns the page at an address, which must lie in one of the regions. */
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

/* Returns how many bytes of the range lie in the page. The two must overlap. */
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

/* Returns whether the page's frame can be taken without a copy, once this rank's own work has
 * finished. */
static inline bool page_can_spare_frame(const struct page *page) {
    return !page_is_live(page) && page->holds == 0 && !page_is_in_collective(page);
}

/* Returns the tier that the page would move to. Giving a frame of either tier to a page that has
 * only a reservation counts as a move to the device. */
static inline enum tier page_heading(const struct page *page) {
    return page->frame->tier == TIER_HOST ? TIER_DEVICE : TIER_HOST;
}

static inline bool pages_is_reserved(const struct pages *pages, const struct page *page) {
    return page->frame == &pages->frames.reservation;
}

/* Returns whether the page may change frames now. The page must be idle and have no move in flight
 * (safety rule 2). For a discardable page, the work that was queued at its last free must also be
 * done (safety rule 7). */
bool pages_may_move(const struct pages *pages, const struct page *page);

/* Returns the first page of the list that may move, or NULL if none of the first BUSY_SKIPS may. */
const struct page *pages_first_movable(const struct pages *pages, enum page_list list);

/* These functions count the allocations, live bytes and deferred frees (liveness/lifetimes.h) in
 * pages. `sign` is 1 to add and -1 to subtract. */
void pages_join_allocation(struct pages *pages, const struct page *page);
void pages_leave_allocation(struct pages *pages, const struct page *page);
void pages_add_live(struct pages *pages, uint64_t start, uint64_t end, int sign);
void pages_add_deferred_free(struct pages *pages, uint64_t start, uint64_t end, int sign);
/* Sets `is_kept` on every page that is allocated now, so that even its freed tensors stay live
 * (safety rule 7). */
void pages_keep_allocated(struct pages *pages);
/* Sets or clears `is_orphaned`. The flag is set only on a page that has `is_kept`. */
void pages_orphan(struct pages *pages, const struct page *page, bool is_orphaned);
void pages_cede(const struct page *page, bool is_ceded);

/* These functions add or remove one lock or one placement hint. Locking a page on the device gives
 * up any eviction of that page, but does not fetch it. */
void pages_lock_on_device(struct pages *pages, const struct page *page, int sign);
void pages_hint(struct pages *pages, const struct page *page, int sign, float importance);
/* Sets the page's predicted next use. The policy learns of the prediction at the page's next
 * change. */
void pages_expect(const struct page *page, struct next_use next_use);
/* Describes the page for the policy. */
struct page_facts pages_facts(const struct pages *pages, const struct page *page);
/* Records that a new tensor or allocation overlaps the page, and covers all of it if `is_whole`. A
 * discardable page goes to the end of PAGES_DISCARDABLE, so that it is the last to lose its
 * frame. */
void pages_renew(struct pages *pages, const struct page *page, bool is_whole);

/* A launch first *holds* each page that it uses, so that the page is not evicted while the launch
 * waits. The launch then *claims* every page that it may touch. A claim maps the page, keeps the
 * page from moving until the launch is done, and ends the hold if `was_held`. pages_claim returns
 * false if the page cannot be mapped. */
void pages_hold(struct pages *pages, const struct page *page, struct next_use next_use);
bool pages_claim(struct pages *pages, const struct page *page, const struct launch *launch,
                 bool was_held);
/* Takes the pages whose collectives have finished off PAGES_IN_COLLECTIVE. */
void pages_end_collectives(struct pages *pages);

/* Returns whether a page that is being fetched should keep a host copy. Call it once for each
 * fetch. */
bool pages_decide_on_copy(struct pages *pages, const struct page *page);
/* Records the result of comparing the page with its host copy. Call it after each comparison. */
void pages_note_comparison(struct pages *pages, const struct page *page, bool was_clean);
/* Returns to the pool the host copies that have been kept for `age` seconds. */
void pages_drop_copies(struct pages *pages, uint32_t age);

/* The next five functions change a page's frame or mapping, and may make remap calls. On failure
 * the page keeps its old frame, and the result, if there is one, is false.
 *
 * pages_map maps the page if it is not mapped, and first replaces a reservation with a frame. The
 * page keeps that new frame even if the mapping fails. */
bool pages_map(struct pages *pages, const struct page *page);
/* Unmaps an idle page. The page keeps its frame, and is mapped again when work may touch it. */
void pages_unmap(struct pages *pages, const struct page *page);
/* Gives `frame` to a page that has no frame, and maps the page if `maps`. */
bool pages_back(struct pages *pages, const struct page *page, struct frame *frame, bool maps);
/* Returns the frame of an idle page that is in no allocation to the pool. */
bool pages_unback(struct pages *pages, const struct page *page);
/* Gives another frame or a reservation to an idle page that has no bytes to copy. */
bool pages_swap_frame(struct pages *pages, const struct page *page, struct frame *frame);

/* A page's move begins when its first stage is queued, and ends when the last stage is done.
 * Giving up does nothing to a page that is not moving. If the page has a host copy, `target`
 * must be that copy. With `keeps_copy`, a fetch must already have stored the page's digests in
 * the host frame. */
void pages_begin_move(struct pages *pages, const struct page *page, struct frame *target);
void pages_give_up_move(struct pages *pages, const struct page *page);
void pages_end_move(struct pages *pages, const struct page *page, bool keeps_copy);

#endif
