/* Moves one device's pages between device and host memory. A move copies the page into a second
 * frame, and then remaps the page to that frame. The modules in placement/ and the pager's entry
 * points decide which pages move, and poll the migrator until the moves end.
 *
 * A move goes through stages (stages.h), each of which is queued on one of the pager's three
 * streams, the *lanes*. There is a lane for copies in each direction. Digests, which are hashes of
 * a page that a kernel computes, have a lane of their own, since they wait for a multiprocessor and
 * must not hold up the copies meanwhile.
 *
 * The migrator never waits. A move that is *given up* skips its later stages and its remap. The
 * stage that is already queued still runs, so neither frame is reused until that stage ends. */
#ifndef MEMSHIM_CORE_PAGER_MIGRATE_MIGRATOR_H
#define MEMSHIM_CORE_PAGER_MIGRATE_MIGRATOR_H

#include "core/pager/measure/stopwatch.h"
#include "core/pager/memory/pages.h"

/* Each direction may have MIGRATOR_DEPTH copies queued. More moves may be waiting for a digest,
 * which can take as long as one of the program's kernels. A job that overflows keeps SPARE_FRAMES
 * unused host frames for its moves. */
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
    uint64_t number;         /* how many moves had started before this move */
    uint64_t since_seq;      /* all work up to this number was done when the move began */
    enum tier toward;
    enum stage stage;
    bool uses_copy;               /* an eviction has a host copy to update, or a fetch keeps one */
    uint64_t address;             /* what the digest kernel works on in this stage, or 0 */
    const struct digest *digests; /* where the kernel's results appear; NULL until it is launched */
};

struct migrator {
    struct pages *pages;
    struct lane_queue {
        struct tracker tracker;
        /* How many stages have been queued, given to the driver, and finished. Stage n has the
         * sequence number n + 1 in the tracker. */
        uint64_t queued, launched, finished;
        struct move *moves[MOST_MOVES];
    } lanes[LANES];
    struct move moves[MOST_MOVES];
    struct digest_job jobs[MOST_MOVES]; /* the jobs of the latest digest launch */
    uint64_t started, ended;            /* how many moves have started and ended */
    uint32_t in_flight[TIERS];          /* moves toward each tier, including those given up */
    bool keeps_copies, verifies;        /* both need the digest kernel */
    /* Called with the address range of each copy when the copy is queued. */
    void (*on_copy)(uint64_t start, uint64_t end, enum tier toward);
    struct stopwatch stopwatch;
    uint64_t moved_bytes[TIERS];
    uint64_t skipped_bytes; /* not copied, since the page was discardable */
    uint64_t clean_bytes;   /* not copied, since they equalled the page's host copy */
    uint64_t digested_bytes;
    struct verified verified;
    struct mismatch mismatch; /* the first mismatch found; `end` is 0 if there is none */
    bool broken;              /* the last poll met an error */
};

/* Returns whether the queues have room for another move toward the tier. */
bool migrator_has_room(const struct migrator *migrator, enum tier toward);
/* Returns whether no move is in flight, not even a move that was given up. */
bool migrator_is_idle(const struct migrator *migrator);
/* Returns how many moves toward the tier are in a stage other than their copy. */
uint32_t migrator_not_copying(const struct migrator *migrator, enum tier toward);
/* Returns whether fetching the page may need a queued move, and not only a remap. */
bool migrator_fetch_takes_move(const struct migrator *migrator, const struct page *page);
/* Starts moving the page to the other tier. pages_may_move must hold. A page with no bytes to copy
 * changes frames at once, unless it is to be poisoned. Returns false if no frame is available, the
 * queues are full or a driver call fails. */
bool migrator_start(struct migrator *migrator, const struct page *page);
/* Takes the frame from a discardable page, for which pages_may_move must hold. A page that is still
 * allocated gets a reservation instead. Returns false if the page keeps its frame. */
bool migrator_discard(struct migrator *migrator, const struct page *page);
/* If the pool has no unused host frame other than host copies, takes a frame from a discardable
 * page, so that no more memory has to be pinned. That page is left unmapped. */
void migrator_recover_host_frame(struct migrator *migrator);
/* Returns whether verification should *poison* the page: give it a frame full of NaNs because its
 * bytes have been discarded. */
bool migrator_wants_poison(const struct migrator *migrator, const struct page *page);
/* Starts a move that gives the page a frame of NaNs on `tier`. pages_may_move must hold. Returns
 * whether the move started. */
bool migrator_poison(struct migrator *migrator, const struct page *page, enum tier tier);
/* Takes each move whose stage is done to its next stage, or ends it. */
void migrator_poll(struct migrator *migrator);
/* Returns whether any of the first `started` moves is still in flight and has not been given up. */
bool migrator_is_active_before(const struct migrator *migrator, uint64_t started);
void migrator_give_up_all(struct migrator *migrator);

#endif
