/* Rule 3: the only waiting that the pager does. It gives up the lock between polls. */
#ifndef MEMSHIM_CORE_PAGER_PLACEMENT_WAITING_H
#define MEMSHIM_CORE_PAGER_PLACEMENT_WAITING_H

#include "core/pager/state/state.h"

/* One wait, over any number of pauses. Start with {0}. */
struct wait {
    uint64_t timeout_ns;       /* 0 for the usual deadline */
    struct space *moves_ahead; /* if set, its policy's moves are kept going meanwhile */
    uint32_t needed_frames;    /* which those must leave */
    uint64_t since_ns;
    /* Work and moves that other threads start during the wait are past these, and are no progress,
     * or it could go on for ever. */
    uint64_t horizon_seq, horizon_moves;
    uint64_t moves_seen; /* started, when it last took the lock */
    uint64_t progress;
    unsigned errors, polls_without_progress;
    bool changed; /* whether the last round saw anything finish */
};

/* Finds out which work has finished, and advances the moves whose copies have. It never waits. */
void wait_poll(struct pager *pager);
/* Pauses and polls. False once the deadline has passed without progress. */
bool wait_unlocking(struct pager *pager, struct wait *wait);
/* Waits for the stamp's work, with any that other threads add to it meanwhile. */
bool wait_for_stamp_unlocking(struct pager *pager, const struct stamp *stamp, struct wait *wait);
/* Mapping a page is a remap call too, so it must not meet unbounded work. */
bool wait_until_mappable_unlocking(struct pager *pager, struct wait *wait);
/* Waits for the moves in flight, and gives up those that are left or were started meanwhile. */
void wait_for_moves_unlocking(struct pager *pager, struct wait *wait);

#endif
