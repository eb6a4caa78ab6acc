/* Gives unused memory back to the driver. Four things record the second at which they became
 * unused: a frame in the pool, a vacant page (a page in no allocation), a discardable page's host
 * frame, and a host copy. The function `release` releases whatever has reached a given age.
 *
 * Device frames are quick to create again, so they are released after a fixed few seconds, and at
 * once when a job that fits frees them. Pinning is slow, and a job must not pay for it in every
 * step. So a free unpins at once only until memory has had to be pinned a second time. From then on
 * host frames are released after a delay, which doubles whenever released memory is pinned
 * again. */
#include "core/pager/liveness/lifetimes.h"
#include "core/pager/pager.h"
#include "core/pager/placement/fetch.h"

#include <utlist.h>

enum { DEVICE_DELAY_S = 4, SHORTEST_HOST_DELAY_S = 5, LONGEST_HOST_DELAY_S = 640 };

#define NEVER UINT32_MAX

/* The age, in seconds, from which each kind of unused memory is released. */
struct ages {
    uint32_t vacant[TIERS];    /* pages in no allocation, which return their frames to the pool */
    uint32_t frames[TIERS];    /* frames in the pool; on the host, also host copies */
    uint32_t dead;             /* host frames of discardable pages that are still allocated */
    uint32_t kept_host_frames; /* not an age: how many unused host frames to keep in any case */
};

/* Doubles the delay for host frames if released memory has been pinned again since the last call.
 * Returns the delay in seconds, which is 0 until that first happens. */
static uint32_t update_host_delay(struct pager *pager) {
    bool was_pinned_again = false;
    FOR_EACH_SPACE (space, pager) {
        struct frames *frames = &space->pages.frames;
        if (frames->pinned_again > 0) {
            was_pinned_again = true;
            frames->pinned_again = frames->unpinned = 0;
        }
    }
    if (was_pinned_again) {
        pager->host_delay_s =
            MIN(MAX(2 * pager->host_delay_s, SHORTEST_HOST_DELAY_S), LONGEST_HOST_DELAY_S);
    }
    return pager->host_delay_s;
}

/* Returns to the pool the frames of the list's pages that are old enough and may move. Each frame
 * inherits its page's age. */
static void discard_pages(struct space *space, enum page_list list, const uint32_t ages[TIERS]) {
    struct pages *pages = &space->pages;
    const struct page *page = NULL;
    const struct page *next = NULL;
    DL_FOREACH_SAFE2 (pages->lists[list], page, next, links[list].next) {
        struct frame *frame = page->frame;
        uint32_t unused_since = page->unused_since;
        if (frames_is_old(&pages->frames, unused_since, ages[frame->tier]) && page->holds == 0 &&
            page->device_locks == 0 && pages_may_move(pages, page) &&
            migrator_discard(&space->migrator, page)) {
            frame->unused_since = unused_since;
        }
    }
}

static void release(struct pager *pager, struct space *space, struct ages ages) {
    struct frames *frames = &space->pages.frames;
    discard_pages(space, PAGES_VACANT, ages.vacant);
    discard_pages(space, PAGES_SPARE_HOST_FRAME, (uint32_t[]){NEVER, ages.dead});
    if (timeline_allows_remap(&pager->timeline)) {
        pages_drop_copies(&space->pages, ages.frames[TIER_HOST]);
        frames_release_old(frames, TIER_HOST, ages.frames[TIER_HOST], ages.kept_host_frames);
        frames_release_old(frames, TIER_DEVICE, ages.frames[TIER_DEVICE], 0);
    }
}

/* Calls release, and logs the action for the report. Returns how many bytes were released. */
static uint64_t release_and_log(struct pager *pager, struct space *space, struct ages ages,
                                struct trim_action action) {
    const struct frames *frames = &space->pages.frames;
    uint32_t before[TIERS] = {frames->tiers[TIER_DEVICE].count, frames->tiers[TIER_HOST].count};
    release(pager, space, ages);
    uint64_t total_bytes = 0;
    for (enum tier tier = 0; tier < TIERS; tier++) {
        action.released_bytes[tier] =
            (before[tier] - frames->tiers[tier].count) * frames->frame_bytes;
        total_bytes += action.released_bytes[tier];
    }
    if (total_bytes > 0) {
        pager->trims.actions[pager->trims.count++ % TRIM_ACTIONS] = action;
        pager->trims.released_bytes += total_bytes;
    }
    return total_bytes;
}

/* Notes whether the job failed to fit on the device, with room to spare, in the last second. */
static void note_crowding(struct space *space) {
    if (!fetch_has_room_for(space, space->most_backed)) {
        space->crowded_at = space->pages.frames.now;
    }
    space->most_backed = space->pages.backed;
}

static bool has_anything_to_release(const struct space *space) {
    const struct pages *pages = &space->pages;
    const struct page *oldest = pages->lists[PAGES_VACANT];
    return (oldest != NULL &&
            frames_is_old(&pages->frames, oldest->unused_since, DEVICE_DELAY_S)) ||
           pages->frames.tiers[TIER_DEVICE].unused_count > 0 ||
           pages->frames.tiers[TIER_HOST].count > 0 || space_overflows(space);
}

void pager_decay_unlocking(struct pager *pager, uint64_t launch) {
    ASSERT_LOCKED();
    uint32_t host_age = update_host_delay(pager) ?: SHORTEST_HOST_DELAY_S;
    /* Unbounded work needs every allocated page mapped, and would pin the host frames of
     * discardable pages again. So those frames are released only after a period without such
     * work. */
    uint64_t seq = MAX(pager->timeline.unbounded.seq, pager->timeline.unscanned.seq);
    pager->bounded_for_s = seq == pager->decayed_seq ? pager->bounded_for_s + 1 : 0;
    pager->decayed_seq = seq;
    FOR_EACH_SPACE (space, pager) {
        struct frames *frames = &space->pages.frames;
        frames->now++;
        if (frames->now % host_age == 0) {
            space->most_tensor_bytes = space->tensor_bytes;
        }
        note_crowding(space);
        bool fits = frames_is_old(frames, space->crowded_at, host_age);
        if (pager->timeline.captures > 0 || !has_anything_to_release(space)) {
            continue;
        }
        wait_poll(pager);
        if (fits) {
            fetch_all_unlocking(pager, space);
        }
        bool is_full = (double)space_held_bytes(space) >
                       HIGH_USAGE * (double)frames->tiers[TIER_DEVICE].budget->limit_bytes;
        release_and_log(pager, space,
                        (struct ages){{DEVICE_DELAY_S, host_age},
                                      {DEVICE_DELAY_S, host_age},
                                      pager->bounded_for_s >= host_age ? host_age : NEVER,
                                      space_spare_frames(space)},
                        (struct trim_action){is_full ? TRIGGER_USAGE : TRIGGER_FRAGMENTATION,
                                             .launch = launch});
    }
}

void pager_decay_now_unlocking(struct pager *pager, int device, enum decay_cause cause) {
    ASSERT_LOCKED();
    struct space *space = pager->spaces[device];
    if (space == NULL) {
        return;
    }
    bool unpins = cause == DECAY_ALL || update_host_delay(pager) == 0 ||
                  is_beyond_host_part(pager, pager->host_budget.used_bytes);
    if (cause == DECAY_ALL && space->allocations == NULL) {
        space_forget_orphans(space);
    }
    wait_poll(pager);
    discard_pages(space, PAGES_VACANT, (uint32_t[]){0, 0});
    if (unpins && cause == DECAY_AFTER_FREE) {
        fetch_all_unlocking(pager, space);
    }
    release(pager, space,
            (struct ages){{NEVER, NEVER},
                          {space_overflows(space) ? NEVER : 0, unpins ? 0 : NEVER},
                          NEVER,
                          space_spare_frames(space) + space->pages.frames.reservations});
}

static void wait_for_queued_work_unlocking(struct pager *pager) {
    struct wait wait = {0};
    uint64_t seq = pager->timeline.seq;
    wait_poll(pager);
    while (pager->timeline.done_seq < seq && wait_unlocking(pager, &wait)) {
    }
    wait_for_moves_unlocking(pager, &wait);
}

uint64_t pager_trim_unlocking(struct pager *pager, uint64_t launch) {
    ASSERT_LOCKED();
    pager_forget_pool_frees(pager);
    wait_for_queued_work_unlocking(pager);
    uint64_t bytes = 0;
    FOR_EACH_SPACE (space, pager) {
        bytes += release_and_log(pager, space, (struct ages){.dead = NEVER},
                                 (struct trim_action){TRIGGER_REQUEST, .launch = launch});
    }
    return bytes;
}

/* Pages that are still allocated keep their frames, and one unused frame is kept for each
 * reservation. Otherwise a later launch could fail for lack of a frame, and a program cannot
 * recover from that. */
void pager_release_unused_host(struct pager *pager) {
    ASSERT_LOCKED();
    FOR_EACH_SPACE (space, pager) {
        wait_poll(pager);
        release(pager, space,
                (struct ages){{NEVER, 0}, {NEVER, 0}, NEVER, space->pages.frames.reservations});
    }
}

bool pager_yield_host_unlocking(struct pager *pager) {
    ASSERT_LOCKED();
    if (pager->host_budget.used_bytes == 0) {
        return false;
    }
    wait_for_queued_work_unlocking(pager);
    uint64_t before = pager->host_budget.used_bytes;
    pager_release_unused_host(pager);
    return pager->host_budget.used_bytes < before;
}
