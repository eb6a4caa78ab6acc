#include "core/pager/sync/timeline.h"

static unsigned bit_of(const struct tracker *tracker) {
    return tracker->id % STREAM_BITS;
}

void timeline_stamp(const struct timeline *timeline, struct stamp *stamp,
                    const struct tracker *tracker) {
    uint64_t own = UINT64_C(1) << bit_of(tracker);
    stamp->streams = own | (stamp->streams != own ? timeline_streams_behind(timeline, *stamp) : 0);
    stamp->seq = timeline->seq + 1;
}

static void note_pending(struct timeline *timeline, const struct tracker *tracker, uint64_t seq) {
    unsigned bit = bit_of(tracker);
    if ((timeline->busy_streams >> bit & 1) == 0 || seq < timeline->pending_seq[bit]) {
        timeline->pending_seq[bit] = seq;
    }
    timeline->busy_streams |= UINT64_C(1) << bit;
}

void timeline_begin(struct timeline *timeline, const struct launch *launch) {
    struct tracker *tracker = launch->tracker;
    struct tracker *last = timeline->last;
    if (last != tracker && last != NULL && last->traits.orders_others) {
        tracker_fence(last, timeline->gpu, false);
    }
    if (!launch->bounded) {
        timeline_stamp(timeline, &timeline->unbounded, tracker);
        timeline->blocking_seq = launch->scanned ? timeline->seq + 1 : timeline->blocking_seq;
    }
    if (!launch->scanned) {
        timeline_stamp(timeline, &timeline->unscanned, tracker);
        tracker->unscanned_seq = timeline->seq + 1;
    }
    if (launch->is_collective) {
        timeline_stamp(timeline, &timeline->collectives, tracker);
        tracker->collective_seq = timeline->seq + 1;
    }
    timeline->last = tracker;
    tracker->open++;
    tracker_add_work(tracker, ++timeline->seq);
    if (!tracker->listed) {
        tracker->listed = true;
        tracker->next = timeline->busy;
        timeline->busy = tracker;
        note_pending(timeline, tracker, timeline->seq);
    }
}

void timeline_end(struct timeline *timeline, struct tracker *tracker, bool wants_fence) {
    tracker->open--;
    if ((wants_fence && !tracker_is_full(tracker)) || tracker->traits.own_thread_only ||
        (tracker->traits.orders_others && timeline->last != tracker)) {
        tracker_fence(tracker, timeline->gpu, wants_fence);
    }
}

void timeline_poll(struct timeline *timeline) {
    uint64_t done_seq = timeline->seq;
    uint64_t local_done_seq = timeline->seq;
    timeline->busy_streams = 0;
    timeline->broken = false;
    for (struct tracker **link = &timeline->busy; *link != NULL;) {
        struct tracker *tracker = *link;
        /* Any stream may join an open capture, and recording a fence on such a stream would
         * invalidate the capture. */
        if (timeline->captures == 0 && !tracker_is_full(tracker)) {
            tracker_fence(tracker, timeline->gpu, true);
        }
        timeline->broken |= !tracker_poll(tracker, timeline->gpu);
        uint64_t pending_seq = tracker_pending_seq(tracker);
        done_seq = MIN(done_seq, pending_seq - 1);
        if (tracker->collective_seq < pending_seq || tracker->unscanned_seq >= pending_seq) {
            local_done_seq = MIN(local_done_seq, pending_seq - 1);
        }
        uint64_t polled_seq = MIN(pending_seq - 1, tracker->collective_seq);
        timeline->collective_progress += polled_seq != tracker->polled_seq;
        tracker->polled_seq = polled_seq;
        if (pending_seq == UINT64_MAX) {
            tracker->listed = false;
            *link = tracker->next;
        } else {
            note_pending(timeline, tracker, pending_seq);
            link = &tracker->next;
        }
    }
    timeline->done_seq = done_seq;
    timeline->local_done_seq = MAX(timeline->local_done_seq, local_done_seq);
}

void timeline_forget(struct timeline *timeline, struct tracker *tracker) {
    timeline->collective_progress += tracker->polled_seq != tracker->collective_seq;
    for (struct tracker **link = &timeline->busy; tracker->listed; link = &(*link)->next) {
        if (*link == tracker) {
            *link = tracker->next;
            tracker->listed = false;
            break;
        }
    }
    if (timeline->last == tracker) {
        timeline->last = NULL;
    }
}
