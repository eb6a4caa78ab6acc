/* All the program's work, on every stream and device, in one numbered sequence, and how far each
 * stream has got through its part of it.
 *
 * A *stamp* stands for some of that work. A page keeps a stamp of the work that may touch it, so a
 * slow stream delays only the pages that were used on it. */
#ifndef MEMSHIM_CORE_PAGER_SYNC_TIMELINE_H
#define MEMSHIM_CORE_PAGER_SYNC_TIMELINE_H

#include "core/pager/sync/tracker.h"

/* A set of streams is a 64-bit mask. Streams that share a bit count as the slowest of them. */
enum { STREAM_BITS = 64 };

/* The work up to number `seq` on each of the streams. {0} is no work. */
struct stamp {
    uint64_t seq, streams;
};

struct timeline {
    const struct gpu *gpu;
    uint64_t seq;
    uint64_t done_seq; /* all work up to this number is known to have finished */
    /* Like done_seq, but ignoring the streams that have an unfinished collective, which may be
     * waiting for another rank. Work whose footprint was not taken is never ignored. */
    uint64_t local_done_seq;
    uint64_t busy_streams;             /* those that may have unfinished work, */
    uint64_t pending_seq[STREAM_BITS]; /* and the earliest such work on each */
    uint64_t collective_progress;      /* changes whenever a collective may have finished */
    struct stamp unbounded;            /* work that may touch anything, or never end */
    struct stamp unscanned;            /* work whose footprint was not taken */
    struct stamp collectives;
    uint64_t blocking_seq;    /* the latest unbounded work that was submitted under pressure */
    unsigned captures;        /* open stream captures */
    bool are_moves_suspended; /* work may be submitted unseen, so no page may move */
    bool broken;              /* the last poll met an error */
    struct tracker *busy;
    struct tracker *last;
};

/* Adds to the stamp the work that the next timeline_begin will number. */
void timeline_stamp(const struct timeline *timeline, struct stamp *stamp,
                    const struct tracker *tracker);
/* Numbers work that is about to be submitted. Every begin has its end. */
void timeline_begin(struct timeline *timeline, const struct launch *launch);
void timeline_end(struct timeline *timeline, struct tracker *tracker, bool wants_fence);
void timeline_poll(struct timeline *timeline);
/* The tracker is idle, and about to be freed. */
void timeline_forget(struct timeline *timeline, struct tracker *tracker);

/* The stamp's streams on which its work is not known to have finished. */
static inline uint64_t timeline_streams_behind(const struct timeline *timeline,
                                               struct stamp stamp) {
    if (stamp.seq <= timeline->done_seq || stamp.seq > timeline->seq) {
        return stamp.seq > timeline->seq ? stamp.streams : 0;
    }
    uint64_t behind = 0;
    for (uint64_t left = stamp.streams & timeline->busy_streams; left != 0; left &= left - 1) {
        int bit = __builtin_ctzll(left);
        behind |= (uint64_t)(timeline->pending_seq[bit] <= stamp.seq) << bit;
    }
    return behind;
}

static inline bool timeline_is_done(const struct timeline *timeline, struct stamp stamp) {
    return timeline_streams_behind(timeline, stamp) == 0;
}

/* Rules 3 and 4. */
static inline bool timeline_allows_remap(const struct timeline *timeline) {
    return !timeline->are_moves_suspended && timeline->captures == 0 &&
           timeline_is_done(timeline, timeline->unbounded);
}

#endif
