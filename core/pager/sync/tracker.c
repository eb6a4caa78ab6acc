#include "core/pager/sync/tracker.h"

void tracker_add_work(struct tracker *tracker, uint64_t seq) {
    if (tracker->unfenced_seq == 0) {
        tracker->unfenced_seq = seq;
    }
}

void tracker_fence(struct tracker *tracker, const struct gpu *gpu, bool precise) {
    if (tracker->unfenced_seq == 0 || tracker->open > 0) {
        return;
    }
    bool adds = tracker->count == 0 || (precise && !tracker_is_full(tracker));
    struct tracker_fence *slot =
        &tracker->fences[(tracker->oldest + tracker->count - !adds) % TRACKER_FENCES];
    if (gpu->record_fence(tracker->stream, &slot->fence)) {
        if (adds) {
            slot->first_seq = tracker->unfenced_seq;
            tracker->count++;
        }
        tracker->unfenced_seq = 0;
    }
}

bool tracker_poll(struct tracker *tracker, const struct gpu *gpu) {
    while (tracker->count > 0) {
        enum fence_state state = gpu->query_fence(tracker->fences[tracker->oldest].fence);
        if (state != FENCE_PASSED) {
            return state == FENCE_PENDING;
        }
        tracker->count--;
        tracker->oldest = tracker->count > 0 ? (tracker->oldest + 1) % TRACKER_FENCES : 0;
    }
    return true;
}

uint64_t tracker_pending_seq(const struct tracker *tracker) {
    if (tracker->count > 0) {
        return tracker->fences[tracker->oldest].first_seq;
    }
    return tracker->unfenced_seq != 0 ? tracker->unfenced_seq : UINT64_MAX;
}

void tracker_pause(struct tracker *tracker, const struct gpu *gpu) {
    if (tracker->count > 0) {
        tracker->unfenced_seq = tracker_pending_seq(tracker);
    }
    for (size_t i = 0; i < TRACKER_FENCES; i++) {
        if (tracker->fences[i].fence != NULL) {
            gpu->destroy_fence(tracker->fences[i].fence);
            tracker->fences[i].fence = NULL;
        }
    }
    tracker->count = 0;
    tracker->open++;
}

void tracker_resume(struct tracker *tracker, bool has_ended) {
    tracker->open--;
    if (has_ended) {
        tracker->unfenced_seq = 0;
    }
}
