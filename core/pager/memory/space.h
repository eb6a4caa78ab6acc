/* One device's space: its addresses, pages, allocations and history. Nothing here waits. */
#ifndef MEMSHIM_CORE_PAGER_MEMORY_SPACE_H
#define MEMSHIM_CORE_PAGER_MEMORY_SPACE_H

#include "core/pager/memory/extents.h"
#include "core/pager/memory/hints.h"
#include "core/pager/migrate/migrator.h"

#define ALL_PAGES UINT32_MAX

struct space_setup {
    int device;
    uint64_t page_bytes;
    unsigned address_factor; /* addresses to reserve, as a multiple of both limits */
    const struct policy *policy;
    struct budget *device_budget, *host_budget;
    const struct timeline *timeline;
    struct listeners listeners;
};

struct space {
    struct pages pages;
    struct arena arena;
    struct extents extents;
    struct migrator migrator;
    struct hints hints;
    struct history *history;
    struct allocation *allocations;
    uint64_t allocated_bytes, last_allocation_id;
    uint64_t hits, misses; /* pages that launches wanted, under pressure */
    uint64_t in_place_bytes;
    uint64_t allocations_made, allocations_reusing; /* the latter needed no new frame */
    uint64_t newly_backed_bytes;
    uint32_t most_pages_in_use; /* since the last look for something to trim */
};

struct space *space_create(struct space_setup setup);
/* It must hold no frame that is not idle. */
void space_destroy(struct space *space);

/* Whether launches need their footprints taken: pages may have to move, or to be mapped. */
bool space_under_pressure(struct space *space);
/* The device frames that it holds, and the live bytes in them. */
uint64_t space_held_bytes(const struct space *space);
uint64_t space_live_bytes(const struct space *space);
struct allocation *space_reservation_at(const struct space *space, uint64_t address);
/* Pages in the range that have no frame. */
uint32_t space_unbacked(const struct space *space, uint64_t start, uint64_t end);

/* Makes the block a sparse allocation. An ordinary one is that, backed whole. */
struct allocation *space_add_allocation(struct space *space, struct block *block,
                                        uint64_t size_bytes);
/* Gives the range's pages frames. On failure, those that got one are left vacant. */
bool space_back(struct space *space, struct allocation *allocation, uint64_t start, uint64_t end);
void space_unback(struct space *space, uint64_t start, uint64_t end);
/* Marks the allocation's pages up to `end` as never to leave the device; 0 for none of them. */
void space_pin(struct space *space, struct allocation *allocation, uint64_t end);
/* The addresses pass to `owner` until the work queued so far is done. ANYBODY means that they were
 * never used. A sparse allocation must have nothing backed. */
void space_free(struct space *space, struct allocation *allocation, uint64_t owner);
/* Takes the frames from at most so many vacant pages, if no work can touch them. */
void space_reclaim_vacant(struct space *space, uint32_t most);
/* Releases idle frames, except those that moves will need again. */
void space_trim(struct space *space);
/* Rule 1, before unbounded work. */
bool space_map_all(struct space *space);

#endif
