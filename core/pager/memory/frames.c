#include "core/pager/memory/frames.h"

#include <stdlib.h>
#include <utlist.h>

bool frames_init(struct frames *frames, const struct gpu *gpu, int device, uint64_t frame_bytes,
                 struct budget *device_budget, struct budget *host_budget) {
    uint64_t count =
        (budget_most_bytes(device_budget) + budget_most_bytes(host_budget)) / frame_bytes + 1;
    *frames = (struct frames){
        .gpu = gpu,
        .device = device,
        .frame_bytes = frame_bytes,
        .records = calloc(count, sizeof *frames->records),
        .record_count = (uint32_t)count,
        .reservation = {.tier = TIER_HOST},
        .tiers = {{.budget = device_budget}, {.budget = host_budget}},
    };
    frames_forget_refusals(frames);
    return frames->records != NULL &&
           gpu->reserve(count * frame_bytes, frame_bytes, &frames->staging_start);
}

void frames_destroy(struct frames *frames) {
    frames_trim(frames, TIER_DEVICE, 0);
    frames_trim(frames, TIER_HOST, 0);
    if (frames->staging_start != 0) {
        frames->gpu->unreserve(frames->staging_start, frames->record_count * frames->frame_bytes);
    }
    free(frames->records);
}

void frames_forget_refusals(struct frames *frames) {
    frames->tiers[TIER_DEVICE].ceiling = UINT32_MAX;
    frames->tiers[TIER_HOST].ceiling = UINT32_MAX;
}

static uint32_t reservations_on(const struct frames *frames, enum tier tier) {
    return tier == TIER_HOST ? frames->reservations : 0;
}

uint32_t frames_capacity(const struct frames *frames, enum tier tier) {
    const struct budget *budget = frames->tiers[tier].budget;
    uint64_t others_bytes =
        budget->used_bytes + budget->reserved_bytes -
        (frames->tiers[tier].count + reservations_on(frames, tier)) * frames->frame_bytes;
    uint64_t count =
        saturating_sub(budget->limit_bytes, others_bytes) >> __builtin_ctzll(frames->frame_bytes);
    return (uint32_t)MIN(count, frames->tiers[tier].ceiling);
}

uint32_t frames_available(const struct frames *frames, enum tier tier) {
    uint32_t in_use = frames->tiers[tier].count - frames->tiers[tier].unused_count;
    return (uint32_t)saturating_sub(frames_capacity(frames, tier),
                                    in_use + reservations_on(frames, tier));
}

bool frames_claim_host(struct frames *frames, uint32_t more) {
    const struct budget *budget = frames->tiers[TIER_HOST].budget;
    uint32_t count = frames->tiers[TIER_HOST].count;
    uint32_t owed = count - frames->tiers[TIER_HOST].unused_count + frames->reservations;
    uint64_t others_bytes = budget->used_bytes + budget->reserved_bytes -
                            (count + frames->reservations) * frames->frame_bytes;
    return frames->gpu->claim_host(others_bytes +
                                   MAX(count, (uint64_t)owed + more) * frames->frame_bytes);
}

bool frames_claim_one(struct frames *frames, enum tier tier) {
    if (frames_available(frames, tier) == 0) {
        return false;
    }
    if (tier == TIER_HOST && !frames_claim_host(frames, 1)) {
        uint32_t count = frames->tiers[tier].count;
        frames->tiers[tier].ceiling =
            MAX(count, count - frames->tiers[tier].unused_count + frames->reservations);
        return false;
    }
    return true;
}

static struct frame *create(struct frames *frames, enum tier tier) {
    struct frame_handle handle = {0};
    if ((tier == TIER_HOST &&
         !frames->gpu->claim_host(frames->tiers[tier].budget->used_bytes + frames->frame_bytes)) ||
        !frames->gpu->create_frame(frames->device, tier, frames->frame_bytes, &handle)) {
        frames->tiers[tier].ceiling = frames->tiers[tier].count;
        return NULL;
    }
    struct frame *frame = frames->blank;
    if (frame != NULL) {
        frames->blank = frame->next;
    } else {
        frame = &frames->records[frames->records_used++];
    }
    *frame = (struct frame){.handle = handle, .tier = tier};
    frames->tiers[tier].count++;
    if (tier == TIER_HOST && frames->unpinned > 0) {
        frames->unpinned--;
        frames->pinned_again++;
    }
    budget_charge(frames->tiers[tier].budget, frames->frame_bytes);
    return frame;
}

void frames_keep_copy(struct frames *frames, struct frame *frame, struct frame **keeper) {
    frame->keeper = keeper;
    *keeper = frame;
    DL_APPEND(frames->copies, frame);
    frames->tiers[TIER_HOST].unused_count++;
    frames->copy_count++;
    frames->most_copies = MAX(frames->most_copies, frames->copy_count);
}

void frames_take_copy(struct frames *frames, struct frame *frame) {
    *frame->keeper = NULL;
    frame->keeper = NULL;
    DL_DELETE(frames->copies, frame);
    frames->tiers[TIER_HOST].unused_count--;
    frames->copy_count--;
}

static struct frame *take(struct frames *frames, enum tier tier) {
    struct frame *frame = frames->tiers[tier].unused;
    if (frame != NULL) {
        frames->tiers[tier].unused = frame->next;
        frames->tiers[tier].unused_count--;
        return frame;
    }
    bool has_copies = tier == TIER_HOST && frames->copies != NULL;
    if (!has_copies ||
        frames->tiers[tier].count + frames->reservations < frames_capacity(frames, tier)) {
        frame = create(frames, tier);
    }
    if (frame == NULL && has_copies) {
        frame = frames->copies;
        frames_take_copy(frames, frame);
        frame->has_digests = false;
    }
    return frame;
}

struct frame *frames_take(struct frames *frames, enum tier tier) {
    return frames_claim_one(frames, tier) ? take(frames, tier) : NULL;
}

struct frame *frames_reserve(struct frames *frames) {
    if (!frames_claim_one(frames, TIER_HOST)) {
        return NULL;
    }
    frames->reservations++;
    frames->tiers[TIER_HOST].budget->reserved_bytes += frames->frame_bytes;
    return &frames->reservation;
}

struct frame *frames_redeem(struct frames *frames) {
    return frames_take(frames, TIER_DEVICE) ?: take(frames, TIER_HOST);
}

bool frames_cover_reservations(struct frames *frames, uint32_t uncovered) {
    if (frames->reservations <= uncovered ||
        frames->tiers[TIER_HOST].count >= frames_capacity(frames, TIER_HOST) ||
        frames->reservations - uncovered <
            frames->tiers[TIER_HOST].unused_count + frames_available(frames, TIER_DEVICE)) {
        return true;
    }
    struct frame *frame = create(frames, TIER_HOST);
    if (frame != NULL) {
        frames_give(frames, frame);
    }
    return frame != NULL;
}

void frames_give(struct frames *frames, struct frame *frame) {
    if (frame == &frames->reservation) {
        frames->reservations--;
        frames->tiers[TIER_HOST].budget->reserved_bytes -= frames->frame_bytes;
        return;
    }
    frame->has_digests = false;
    frame->unused_since = frames->now;
    frame->next = frames->tiers[frame->tier].unused;
    frames->tiers[frame->tier].unused = frame;
    frames->tiers[frame->tier].unused_count++;
}

bool frames_make_room_for_digests(const struct frames *frames, struct frame *frame) {
    if (frame->digests == NULL) {
        frame->digests = malloc(frames->frame_bytes / DIGEST_PIECE_BYTES * sizeof *frame->digests);
    }
    return frame->digests != NULL;
}

static uint64_t staging_address(const struct frames *frames, const struct frame *frame) {
    return frames->staging_start + (uint64_t)(frame - frames->records) * frames->frame_bytes;
}

uint64_t frames_stage(struct frames *frames, struct frame *frame) {
    uint64_t address = staging_address(frames, frame);
    if (!frame->staged) {
        frame->staged =
            frames->gpu->map(frames->device, address, frames->frame_bytes, frame->handle);
    }
    return frame->staged ? address : 0;
}

/* Releases the unused frame that `*link` points to, and unlinks it. Returns false if the driver
 * refuses. */
static bool release(struct frames *frames, struct frame **link) {
    struct frame *frame = *link;
    if (frame->staged) {
        frame->staged = !frames->gpu->unmap(staging_address(frames, frame), frames->frame_bytes);
    }
    if (frame->staged || !frames->gpu->release_frame(frame->handle)) {
        return false;
    }
    *link = frame->next;
    frames->tiers[frame->tier].unused_count--;
    frames->tiers[frame->tier].count--;
    frames->unpinned += frame->tier == TIER_HOST;
    frames->tiers[frame->tier].budget->used_bytes -= frames->frame_bytes;
    free(frame->digests);
    frame->next = frames->blank;
    frames->blank = frame;
    return true;
}

void frames_trim(struct frames *frames, enum tier tier, uint32_t keep_unused) {
    while (frames->tiers[tier].unused_count > keep_unused) {
        if (frames->tiers[tier].unused == NULL) {
            struct frame *copy = frames->copies;
            frames_take_copy(frames, copy);
            frames_give(frames, copy);
        }
        if (!release(frames, &frames->tiers[tier].unused)) {
            return;
        }
    }
}

void frames_release_old(struct frames *frames, enum tier tier, uint32_t age, uint32_t keep_unused) {
    struct frame **link = &frames->tiers[tier].unused;
    while (*link != NULL && frames->tiers[tier].unused_count > keep_unused) {
        if (!frames_is_old(frames, (*link)->unused_since, age)) {
            link = &(*link)->next;
        } else if (!release(frames, link)) {
            return;
        }
    }
}
