/* All of the pager's waiting. By safety rule 3 (docs/architecture.md) the pager never blocks on the
 * GPU, because the work may itself be waiting for the program. The pager polls instead, releases
 * the lock between polls, and gives up when a deadline passes without progress. */
#ifndef MEMSHIM_CORE_PAGER_PLACEMENT_WAITING_H
#define MEMSHIM_CORE_PAGER_PLACEMENT_WAITING_H

#include "core/pager/state/state.h"

/* The state of one wait, which may span many calls of wait_unlocking. Start with {0}, and
 * optionally set the first three fields. */
struct wait {
    uint64_t timeout_ns;       /* a longer timeout than the usual deadline, or 0 */
    struct space *moves_ahead; /* if set, the wait starts this space's moves ahead (prefetch.h) */
    uint32_t needed_frames;    /* how many device frames the moves ahead must leave free */
    uint64_t since_ns;         /* when the wait began or last saw progress; 0 before it begins */
    /* Work and moves beyond these numbers do not count as progress. Other threads started them
     * during the wait, and could otherwise prolong the wait without end. */
    uint64_t horizon_seq, horizon_moves;
    uint64_t moves_seen; /* how many moves had started when this wait last retook the lock */
    uint64_t progress;   /* a sum that grows as work and moves within the horizons finish */
    unsigned errors, polls_without_progress;
    bool changed; /* the last poll found that work was submitted, or that something finished */
};

/* Finds out which work has finished, and advances the moves whose stages have finished. If
 * verification has found a mismatch, it stops all moves and calls `on_mismatch`. It never waits. */
void wait_poll(struct pager *pager);
/* Releases the lock for a moment, polls, and returns true. Returns false instead if the caller
 * should give up: the deadline has passed without progress, polls keep failing, or waiting cannot
 * help, as during a capture. Unless `timeout_ns` is set, it also returns false at once while work
 * that outlasted an earlier deadline is unfinished. */
bool wait_unlocking(struct pager *pager, struct wait *wait);
/* Waits for the stamp's work, including any that other threads add to the stamp meanwhile. Returns
 * false if the wait was given up. */
bool wait_for_stamp_unlocking(struct pager *pager, const struct stamp *stamp, struct wait *wait);
/* Waits for all unbounded work, since even mapping a new page is a remap call, which safety rule 3
 * forbids during such work. Returns false if the wait was given up. */
bool wait_until_mappable_unlocking(struct pager *pager, struct wait *wait);
/* Waits for the moves that are in flight now. It then gives up every move that is left, including
 * those that started during the wait. */
void wait_for_moves_unlocking(struct pager *pager, struct wait *wait);

#endif
