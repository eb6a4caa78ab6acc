#include "core/pager/track/timeline.h"

uint64_t timeline_begin(struct timeline *timeline, struct tracker *tracker) {
    struct tracker *last = timeline->last;
    if (last != tracker && last != NULL && last->traits.orders_others) {
        tracker_fence(last, timeline->gpu, false);
    }
    timeline->last = tracker;
    if (!tracker->listed) {
        tracker->listed = true;
        tracker->next = timeline->busy;
        timeline->busy = tracker;
    }
    tracker->open++;
    tracker_add_work(tracker, ++timeline->seq);
    return timeline->seq;
}

void timeline_end(struct timeline *timeline, struct tracker *tracker, bool wants_fence) {
    tracker->open--;
    if (wants_fence || tracker->traits.own_thread_only ||
        (tracker->traits.orders_others && timeline->last != tracker)) {
        tracker_fence(tracker, timeline->gpu, wants_fence);
    }
}

void timeline_poll(struct timeline *timeline) {
    uint64_t done_seq = timeline->seq;
    timeline->broken = false;
    for (struct tracker **link = &timeline->busy; *link != NULL;) {
        struct tracker *tracker = *link;
        /* Any stream may join an open capture, and a fence recorded on it would ruin that. */
        if (timeline->captures == 0) {
            tracker_fence(tracker, timeline->gpu, true);
        }
        timeline->broken |= !tracker_poll(tracker, timeline->gpu);
        uint64_t pending_seq = tracker_pending_seq(tracker);
        done_seq = MIN(done_seq, pending_seq - 1);
        if (pending_seq == UINT64_MAX) {
            tracker->listed = false;
            *link = tracker->next;
        } else {
            link = &tracker->next;
        }
    }
    timeline->done_seq = done_seq;
}

void timeline_forget(struct timeline *timeline, struct tracker *tracker) {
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
