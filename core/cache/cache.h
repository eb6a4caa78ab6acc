/* One device's tensor cache: its addresses, pages, allocations and history. Nothing in this
 * folder waits; core/work decides when to. */
#ifndef MEMSHIM_CORE_CACHE_CACHE_H
#define MEMSHIM_CORE_CACHE_CACHE_H

#include "core/cache/hints.h"
#include "core/cache/pieces.h"

#define ALL_PAGES UINT32_MAX

/* Who is told of the moves. `on_lap` may be NULL. */
struct listeners {
    void (*on_copy)(uint64_t start, uint64_t end, enum tier toward);
    void (*on_lap)(int device, const struct lap *lap, uint64_t start_ns, uint64_t duration_ns);
};

struct cache_setup {
    int device;
    uint64_t page_bytes;
    unsigned address_factor; /* addresses to reserve, as a multiple of both limits */
    const struct policy *policy;
    struct budget *device_budget, *host_budget;
    const struct timeline *timeline;
    struct listeners listeners;
};

struct cache {
    struct pages pages;
    struct arena arena;
    struct pieces pieces;
    struct mover mover;
    struct hints hints;
    struct history *history;
    struct allocation *allocations;
    uint64_t allocated_bytes, last_allocation_id;
    uint64_t hits, misses; /* pages that launches wanted, under pressure */
    uint64_t in_place_bytes;
    uint64_t allocations_made, allocations_reusing; /* the latter needed no new frame */
    uint64_t newly_backed_bytes;
    uint32_t most_pages_in_use; /* since the optimiser last looked */
};

struct cache *cache_create(struct cache_setup setup);
/* It must hold no frame that is not idle. */
void cache_destroy(struct cache *cache);

/* Whether launches need their footprints taken: pages may have to move, or to be mapped. */
bool cache_under_pressure(struct cache *cache);
/* The device frames that it holds, and the live bytes in them. */
uint64_t cache_held_bytes(const struct cache *cache);
uint64_t cache_live_bytes(const struct cache *cache);
/* Pages in the range that have no frame. */
uint32_t cache_unbacked(const struct cache *cache, uint64_t start, uint64_t end);

/* Makes the block a sparse allocation. An ordinary one is that, backed whole. */
struct allocation *cache_add_allocation(struct cache *cache, struct block *block,
                                        uint64_t size_bytes);
/* Gives the range's pages frames. On failure, those that got one are left vacant. */
bool cache_back(struct cache *cache, struct allocation *allocation, uint64_t start, uint64_t end);
void cache_unback(struct cache *cache, uint64_t start, uint64_t end);
/* Marks the allocation's pages up to `end` as never to leave the device; 0 for none of them. */
void cache_pin(struct cache *cache, struct allocation *allocation, uint64_t end);
/* The addresses pass to `owner` until the work queued so far is done. NULL means that they were
 * never used. A sparse allocation must have nothing backed. */
void cache_free(struct cache *cache, struct allocation *allocation, const void *owner);
/* Takes the frames from at most so many vacant pages, if no work can touch them. */
void cache_reclaim_vacant(struct cache *cache, uint32_t most);
/* Releases idle frames, except those that moves will need again. */
void cache_trim(struct cache *cache);
/* Rule 1, before unbounded work. */
bool cache_map_all(struct cache *cache);
/* Rule 7: a graph may use any byte that is allocated now, freed or not. */
void cache_keep_for_graphs(struct cache *cache);

#endif
