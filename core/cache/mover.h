/* Moves pages between the tiers: a copy into a spare frame, then a remap.
 *
 * It never waits. A move that is given up skips its remap; its copy runs on, so both frames
 * stay as they are until that ends. */
#ifndef MEMSHIM_CORE_CACHE_MOVER_H
#define MEMSHIM_CORE_CACHE_MOVER_H

#include "core/cache/pages.h"
#include "core/timeline/stopwatch.h"

enum { MOVER_DEPTH = 8, SPARE_FRAMES = 2 * MOVER_DEPTH };

struct move {
    struct page *page;
    struct frame *target;
    bool given_up;
};

struct mover {
    struct pages *pages;
    struct move_queue {
        struct lane lane;
        uint64_t started, ended; /* move number n is work n + 1 in the lane */
        uint32_t active;         /* not given up */
        uint64_t moved_bytes;
        struct move moves[MOVER_DEPTH];
    } toward[TIERS];
    void (*on_copy)(uint64_t start, uint64_t end, enum tier toward);
    struct stopwatch stopwatch;
    uint64_t skipped_bytes; /* not copied, since the page was hollow */
    uint64_t given_up;
    bool broken; /* the last poll met an error */
};

bool mover_has_room(const struct mover *mover, enum tier toward);
bool mover_is_idle(const struct mover *mover);
/* The page must be free to move. Takes a frame of the other tier; a hollow page is done at once. */
bool mover_start(struct mover *mover, struct page *page);
/* Ends the moves whose copies are done. */
void mover_poll(struct mover *mover);
void mover_give_up(struct mover *mover, struct page *page);
void mover_give_up_all(struct mover *mover);
/* The device's copies have ended, one way or another, and their streams are going away. */
void mover_reset(struct mover *mover);

static inline bool page_is_moving(const struct page *page) {
    return page->move != NULL && !page->move->given_up;
}

#endif
