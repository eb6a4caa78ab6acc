/* Moves pages between the tiers: a copy into a spare frame, then a remap.
 *
 * A move goes through stages (stages.c), each of which is queued on one of three streams, the
 * *lanes*. Digests have a lane of their own, since they wait for a multiprocessor and must not hold
 * up the copies meanwhile.
 *
 * The migrator never waits. A move that is given up skips its later stages and its remap. The stage
 * that is already queued still runs, so neither frame is reused until that stage ends. */
#ifndef MEMSHIM_CORE_PAGER_MIGRATE_MIGRATOR_H
#define MEMSHIM_CORE_PAGER_MIGRATE_MIGRATOR_H

#include "core/pager/measure/stopwatch.h"
#include "core/pager/memory/pages.h"

/* Each direction may have MIGRATOR_DEPTH copies queued. More moves may be waiting for a digest,
 * which can take as long as one of the program's kernels. */
enum { MIGRATOR_DEPTH = 8, MOST_MOVES = DIGEST_SLOTS, SPARE_FRAMES = 2 * MIGRATOR_DEPTH };

enum stage {
    STAGE_DIGEST_BEFORE, /* of a device page that is about to leave */
    STAGE_COPY,
    STAGE_DIGEST_ARRIVED, /* of the device frame that a page was copied into */
    STAGE_DIGEST_AFTER,   /* of the device frame that a page left; for verification */
    STAGE_POISON,         /* fills a discarded page's new frame with NaNs; for verification */
};

struct move {
    const struct page *page; /* NULL while the record is free */
    uint64_t number;
    uint64_t since_seq; /* the program's work that was done when the move began */
    enum tier toward;
    enum stage stage;
    bool uses_copy;               /* an eviction has a host copy to update, or a fetch keeps one */
    uint64_t address;             /* what the digest kernel works on in this stage, or 0 */
    const struct digest *digests; /* where its results appear; NULL unless it was launched */
};

struct migrator {
    struct pages *pages;
    struct lane_queue {
        struct tracker tracker;
        uint64_t queued, launched, finished; /* stages; number n is work n + 1 in the tracker */
        struct move *moves[MOST_MOVES];
    } lanes[LANES];
    struct move moves[MOST_MOVES];
    struct digest_job jobs[MOST_MOVES]; /* of the latest launch */
    uint64_t started, ended;            /* moves */
    uint32_t in_flight[TIERS];          /* moves toward each tier */
    bool keeps_copies, verifies;        /* both need the digest kernel */
    void (*on_copy)(uint64_t start, uint64_t end, enum tier toward);
    struct stopwatch stopwatch;
    uint64_t moved_bytes[TIERS];
    uint64_t skipped_bytes; /* not copied, since the page was discardable */
    uint64_t clean_bytes;   /* not copied, since they equalled the page's host copy */
    uint64_t digested_bytes;
    struct verified verified;
    struct mismatch mismatch; /* the first; its `end` is 0 until then */
    bool broken;              /* the last poll met an error */
};

bool migrator_has_room(const struct migrator *migrator, enum tier toward);
bool migrator_is_idle(const struct migrator *migrator);
/* Moves toward the tier that are in some stage other than their copy. */
uint32_t migrator_not_copying(const struct migrator *migrator, enum tier toward);
/* Whether fetching the page would take a move, and not only a remap. */
bool migrator_fetch_takes_move(const struct migrator *migrator, const struct page *page);
/* The page must be free to move. Takes a frame of the other tier. A discardable page is done at
 * once, unless it is to be poisoned. */
bool migrator_start(struct migrator *migrator, const struct page *page);
/* A discardable page that is free to move gives up its frame, for a promise if it needs one. */
bool migrator_discard(struct migrator *migrator, const struct page *page);
/* If no host frame is idle, takes one from a page that holds only dead bytes, so that no more
 * memory need be pinned. That page is left unmapped. */
void migrator_recover_host_frame(struct migrator *migrator);
/* Whether verification wants a frame full of NaNs for a page whose bytes have been discarded. */
bool migrator_wants_poison(const struct migrator *migrator, const struct page *page);
/* Starts a move that gives the page a frame of NaNs on `tier`. The page must be free to move. */
bool migrator_poison(struct migrator *migrator, const struct page *page, enum tier tier);
/* Takes each move whose stage is done to its next stage, or ends it. */
void migrator_poll(struct migrator *migrator);
/* Whether any of the first `started` moves is still in flight and has not been given up. */
bool migrator_is_active_before(const struct migrator *migrator, uint64_t started);
void migrator_give_up_all(struct migrator *migrator);

#endif
