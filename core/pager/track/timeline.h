/* All the program's work, on every stream and device, in one numbered sequence.
 *
 * `done_seq` is the number up to which all of it is known to have finished. One number for
 * everything makes rule 2 a comparison, at the price that one slow stream delays all moves. */
#ifndef MEMSHIM_CORE_PAGER_TRACK_TIMELINE_H
#define MEMSHIM_CORE_PAGER_TRACK_TIMELINE_H

#include "core/pager/track/tracker.h"

struct timeline {
    const struct gpu *gpu;
    uint64_t seq;
    uint64_t done_seq;
    uint64_t unbounded_seq; /* the last work that may touch anything, or never end */
    uint64_t unscanned_seq; /* the last work whose footprint was not taken */
    unsigned captures;      /* open stream captures */
    bool blind;             /* work may be submitted unseen, so no page may move */
    bool broken;            /* the last poll met an error */
    struct tracker *busy;
    struct tracker *last;
};

/* Numbers work that is about to be submitted. Every begin has its end. */
uint64_t timeline_begin(struct timeline *timeline, struct tracker *tracker);
void timeline_end(struct timeline *timeline, struct tracker *tracker, bool wants_fence);
void timeline_poll(struct timeline *timeline);
/* The tracker is idle, and about to be freed. */
void timeline_forget(struct timeline *timeline, struct tracker *tracker);

/* Rules 3 and 4. */
static inline bool timeline_allows_remap(const struct timeline *timeline) {
    return !timeline->blind && timeline->captures == 0 &&
           timeline->unbounded_seq <= timeline->done_seq;
}

static inline bool timeline_is_past(const struct timeline *timeline, uint64_t seq) {
    return MAX(seq, timeline->unscanned_seq) <= timeline->done_seq;
}

#endif
