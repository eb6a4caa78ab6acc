/* How far one stream has got. Work is numbered as it is submitted; a fence after it
 * tells, when it passes, that everything up to that number is done. */
#ifndef MEMSHIM_CORE_PAGER_SYNC_TRACKER_H
#define MEMSHIM_CORE_PAGER_SYNC_TRACKER_H

#include "core/pager/types.h"

/* A stream's queue has room for about a thousand operations, events included, and a launch blocks
 * when the queue is full. So memshim records no more events on a stream that already has this
 * many unfinished fences. */
enum { TRACKER_FENCES = 264 };

struct tracker_fence {
    void *fence;
    uint64_t first_seq; /* the earliest work that no earlier fence covers */
};

struct tracker {
    void *stream;
    uint64_t id; /* never used again, as its address may be */
    struct stream_traits traits;
    bool listed;
    struct tracker *next;
    unsigned open;         /* submissions under way, which a fence might miss, and pauses */
    uint64_t unfenced_seq; /* the earliest work after the last fence, or 0 */
    uint64_t unscanned_seq, collective_seq; /* the latest work of each of these kinds */
    /* The stream's progress toward collective_seq, as of the timeline's last poll. */
    uint64_t polled_seq;
    unsigned oldest, count;
    struct tracker_fence fences[TRACKER_FENCES];
};

static inline bool tracker_is_full(const struct tracker *tracker) {
    return tracker->count == TRACKER_FENCES;
}

void tracker_add_work(struct tracker *tracker, uint64_t seq);
/* Covers all work so far, with a new fence if `precise` and else by moving the last one. */
void tracker_fence(struct tracker *tracker, const struct gpu *gpu, bool precise);
/* Drops the fences that have passed. False if one is broken. */
bool tracker_poll(struct tracker *tracker, const struct gpu *gpu);
/* The earliest work that may be unfinished, or UINT64_MAX. */
uint64_t tracker_pending_seq(const struct tracker *tracker);
/* Destroys the fences, and records none until the resume. The work stays pending. */
void tracker_pause(struct tracker *tracker, const struct gpu *gpu);
void tracker_resume(struct tracker *tracker, bool has_ended);

#endif
