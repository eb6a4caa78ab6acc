/* Moves pages between the tiers: a copy into a spare frame, then a remap.
 *
 * It never waits. A move that is given up skips its remap; its copy runs on, so both frames
 * stay as they are until that ends. */
#ifndef MEMSHIM_CORE_PAGER_MIGRATE_MIGRATOR_H
#define MEMSHIM_CORE_PAGER_MIGRATE_MIGRATOR_H

#include "core/pager/memory/pages.h"
#include "core/pager/track/stopwatch.h"

enum { MIGRATOR_DEPTH = 8, SPARE_FRAMES = 2 * MIGRATOR_DEPTH };

struct migrator {
    struct pages *pages;
    struct move_queue {
        struct tracker tracker;
        uint64_t started, ended; /* move number n is work n + 1 in the tracker */
        uint64_t moved_bytes;
        const struct page *moves[MIGRATOR_DEPTH];
    } toward[TIERS];
    void (*on_copy)(uint64_t start, uint64_t end, enum tier toward);
    struct stopwatch stopwatch;
    uint64_t skipped_bytes; /* not copied, since the page was discardable */
    uint64_t clean_bytes;   /* or since it was clean */
    bool broken;            /* the last poll met an error */
};

bool migrator_has_room(const struct migrator *migrator, enum tier toward);
bool migrator_is_idle(const struct migrator *migrator);
/* The page must be free to move. Takes a frame of the other tier; a discardable or clean page is
 * done at once. */
bool migrator_start(struct migrator *migrator, const struct page *page);
/* A discardable page that is free to move gives up its frame, for a promise if it needs one. */
bool migrator_discard(struct migrator *migrator, const struct page *page);
/* Ends the moves whose copies are done. */
void migrator_poll(struct migrator *migrator);
/* Whether a move that is not given up has a number below its queue's in `started`. */
bool migrator_is_active_before(const struct migrator *migrator, const uint64_t started[TIERS]);
void migrator_give_up_all(struct migrator *migrator);

#endif
