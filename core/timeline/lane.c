#include "core/timeline/lane.h"

void lane_add_work(struct lane *lane, uint64_t seq) {
    if (lane->unfenced_seq == 0) {
        lane->unfenced_seq = seq;
    }
}

void lane_fence(struct lane *lane, const struct gpu *gpu, bool precise) {
    if (lane->unfenced_seq == 0 || lane->open > 0) {
        return;
    }
    bool adds = lane->count == 0 || (precise && lane->count < LANE_FENCES);
    struct lane_fence *slot = &lane->fences[(lane->oldest + lane->count - !adds) % LANE_FENCES];
    if (gpu->record_fence(lane->stream, &slot->fence)) {
        if (adds) {
            slot->first_seq = lane->unfenced_seq;
            lane->count++;
        }
        lane->unfenced_seq = 0;
    }
}

bool lane_poll(struct lane *lane, const struct gpu *gpu) {
    while (lane->count > 0) {
        enum fence_state state = gpu->query_fence(lane->fences[lane->oldest].fence);
        if (state != FENCE_PASSED) {
            return state == FENCE_PENDING;
        }
        lane->count--;
        lane->oldest = lane->count > 0 ? (lane->oldest + 1) % LANE_FENCES : 0;
    }
    return true;
}

uint64_t lane_pending_seq(const struct lane *lane) {
    if (lane->count > 0) {
        return lane->fences[lane->oldest].first_seq;
    }
    return lane->unfenced_seq != 0 ? lane->unfenced_seq : UINT64_MAX;
}

void lane_clear(struct lane *lane, const struct gpu *gpu) {
    for (size_t i = 0; i < LANE_FENCES; i++) {
        if (lane->fences[i].fence != NULL) {
            gpu->destroy_fence(lane->fences[i].fence);
            lane->fences[i].fence = NULL;
        }
    }
    lane->count = 0;
    lane->unfenced_seq = 0;
}
