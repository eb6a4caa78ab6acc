/* Numbers all the program's work, on every stream and device, in one sequence, and records how far
 * each stream has got through its part. The pager asks the timeline whether a page is idle, and
 * whether a remap is allowed. A name that ends in `seq` is a number in this sequence.
 *
 * A *stamp* stands for a subset of the work. Each page keeps a stamp of the work that may touch it,
 * so a slow stream delays only the pages that were used on that stream. */
#ifndef MEMSHIM_CORE_PAGER_SYNC_TIMELINE_H
#define MEMSHIM_CORE_PAGER_SYNC_TIMELINE_H

#include "core/pager/sync/tracker.h"

/* A set of streams is a 64-bit mask. Streams that share a bit count as the slowest of them. */
enum { STREAM_BITS = 64 };

/* The work up to number `seq` on each stream in the mask `streams`. {0} stands for no work. */
struct stamp {
    uint64_t seq, streams;
};

struct timeline {
    const struct gpu *gpu;
    uint64_t seq;      /* the number of the latest work */
    uint64_t done_seq; /* all work up to this number is known to have finished */
    /* Like done_seq, but ignoring the streams that have an unfinished collective, which may be
     * waiting for another rank. Work whose footprint was not taken is never ignored. */
    uint64_t local_done_seq;
    uint64_t busy_streams;             /* the mask of streams that may have unfinished work */
    uint64_t pending_seq[STREAM_BITS]; /* the earliest unfinished work on each of those streams */
    uint64_t collective_progress;      /* changes whenever a collective may have finished */
    struct stamp unbounded;            /* work that may touch any page, and may never end */
    struct stamp unscanned;            /* work whose footprint was not taken */
    struct stamp collectives;
    uint64_t blocking_seq;    /* the latest unbounded work that was submitted under pressure */
    unsigned captures;        /* open stream captures */
    bool are_moves_suspended; /* no page may move, as when memshim may not see all work */
    bool broken;              /* the last poll met an error */
    struct tracker *busy;     /* the list of trackers that may have unfinished work */
    struct tracker *last;     /* the tracker of the latest work */
};

/* Adds to the stamp the work that the next timeline_begin will number. */
void timeline_stamp(const struct timeline *timeline, struct stamp *stamp,
                    const struct tracker *tracker);
/* Numbers work that is about to be submitted. Each call must be followed by timeline_end. */
void timeline_begin(struct timeline *timeline, const struct launch *launch);
/* Records that the submission is over. With `wants_fence`, the work gets a fence of its own if the
 * tracker has room. Otherwise the fence waits for a later poll, unless the stream's traits forbid
 * that. */
void timeline_end(struct timeline *timeline, struct tracker *tracker, bool wants_fence);
/* Records any missing fences, and finds out how far each stream has got. It never waits. */
void timeline_poll(struct timeline *timeline);
/* Removes an idle tracker that is about to be freed. */
void timeline_forget(struct timeline *timeline, struct tracker *tracker);

/* Returns the mask of streams on which the stamp's work is not known to have finished. */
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

/* Returns whether the pager may move pages or release frames now, which takes remap calls. Safety
 * rules 3 and 4 (docs/architecture.md) forbid that while unbounded work is unfinished or a capture
 * is open. Suspended moves forbid it too. A new allocation's pages may be mapped even during a
 * capture or a suspension. */
static inline bool timeline_allows_remap(const struct timeline *timeline) {
    return !timeline->are_moves_suspended && timeline->captures == 0 &&
           timeline_is_done(timeline, timeline->unbounded);
}

#endif
