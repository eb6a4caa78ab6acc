#include "core/timeline/timeline.h"

uint64_t timeline_begin(struct timeline *timeline, struct lane *lane) {
    struct lane *last = timeline->last;
    if (last != lane && last != NULL && last->orders_others) {
        lane_fence(last, timeline->gpu, false);
    }
    timeline->last = lane;
    if (!lane->listed) {
        lane->listed = true;
        lane->next = timeline->busy;
        timeline->busy = lane;
    }
    lane->open++;
    lane_add_work(lane, ++timeline->seq);
    return timeline->seq;
}

void timeline_end(struct timeline *timeline, struct lane *lane, bool wants_fence) {
    lane->open--;
    if (wants_fence || lane->own_thread_only || (lane->orders_others && timeline->last != lane)) {
        lane_fence(lane, timeline->gpu, wants_fence);
    }
}

void timeline_poll(struct timeline *timeline) {
    uint64_t done_seq = timeline->seq;
    timeline->broken = false;
    for (struct lane **link = &timeline->busy; *link != NULL;) {
        struct lane *lane = *link;
        /* Any stream may join an open capture, and a fence recorded on it would ruin that. */
        if (timeline->captures == 0) {
            lane_fence(lane, timeline->gpu, true);
        }
        timeline->broken |= !lane_poll(lane, timeline->gpu);
        uint64_t pending_seq = lane_pending_seq(lane);
        done_seq = MIN(done_seq, pending_seq - 1);
        if (pending_seq == UINT64_MAX) {
            lane->listed = false;
            *link = lane->next;
        } else {
            link = &lane->next;
        }
    }
    timeline->done_seq = done_seq;
}

void timeline_forget(struct timeline *timeline, struct lane *lane) {
    for (struct lane **link = &timeline->busy; lane->listed; link = &(*link)->next) {
        if (*link == lane) {
            *link = lane->next;
            lane->listed = false;
            break;
        }
    }
    if (timeline->last == lane) {
        timeline->last = NULL;
    }
    lane_clear(lane, timeline->gpu);
}
