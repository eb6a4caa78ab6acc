/* A *tracker* records how much of one stream's work is done. The timeline has a tracker for each of
 * the program's streams, and the migrator has one for each of its own.
 *
 * Work is numbered as it is submitted. A *fence* is a CUDA event that is recorded after some work.
 * Once the fence has passed, all the stream's earlier work is done. Trackers only query their
 * fences, and never wait for them. */
#ifndef MEMSHIM_CORE_PAGER_SYNC_TRACKER_H
#define MEMSHIM_CORE_PAGER_SYNC_TRACKER_H

#include "core/pager/types.h"

/* A stream's queue has room for about a thousand operations, events included, and a launch blocks
 * when the queue is full. So memshim adds no more fences to a stream that already has this many
 * unfinished fences. */
enum { TRACKER_FENCES = 264 };

struct tracker_fence {
    void *fence;
    uint64_t first_seq; /* the earliest work that no earlier fence covers */
};

struct tracker {
    void *stream;
    uint64_t id; /* unique for the whole run, whereas the tracker's address may be reused */
    struct stream_traits traits;
    bool listed; /* the tracker is in the timeline's `busy` list */
    struct tracker *next;
    /* How many submissions and pauses are under way. No fence is recorded meanwhile, since it might
     * miss a submission's work. */
    unsigned open;
    uint64_t unfenced_seq;                  /* the earliest work after the last fence, or 0 */
    uint64_t unscanned_seq, collective_seq; /* the latest work of each of these kinds */
    /* The stream's progress toward collective_seq, as of the timeline's last poll. */
    uint64_t polled_seq;
    unsigned oldest, count; /* the unfinished fences, as a ring buffer in `fences` */
    struct tracker_fence fences[TRACKER_FENCES];
};

static inline bool tracker_is_full(const struct tracker *tracker) {
    return tracker->count == TRACKER_FENCES;
}

/* Records that the work numbered `seq` goes to the stream. */
void tracker_add_work(struct tracker *tracker, uint64_t seq);
/* Records a fence after the stream's unfenced work. It adds a fence if `precise` and there is room,
 * and otherwise records the newest unfinished fence again, if there is one. It does nothing while
 * `open` is not 0. */
void tracker_fence(struct tracker *tracker, const struct gpu *gpu, bool precise);
/* Drops the fences that have passed. Returns false if the driver reports an error for a fence. */
bool tracker_poll(struct tracker *tracker, const struct gpu *gpu);
/* Returns the number of the earliest work that may be unfinished, or UINT64_MAX if all is done. */
uint64_t tracker_pending_seq(const struct tracker *tracker);
/* Destroys the fences, and records no more until tracker_resume. Unfinished work stays pending. */
void tracker_pause(struct tracker *tracker, const struct gpu *gpu);
/* Ends a pause. With `has_ended`, all the pending work counts as done. */
void tracker_resume(struct tracker *tracker, bool has_ended);

#endif
