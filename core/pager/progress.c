/* The entry points that follow the GPU's progress. They keep pages moving while the program waits
 * for the GPU or polls it, and read the timings that have finished. */
#include "core/pager/liveness/lifetimes.h"
#include "core/pager/pager.h"
#include "core/pager/placement/prefetch.h"
#include "core/pager/placement/reclaim.h"
#include "core/pager/placement/waiting.h"

void pager_poll(struct pager *pager) {
    ASSERT_LOCKED();
    wait_poll(pager);
}

bool pager_drive(struct pager *pager) {
    ASSERT_LOCKED();
    if (pager->timeline.captures > 0 || !pager->setup.overlaps) {
        return false;
    }
    state_update_capacities(pager);
    if (!any_space_under_pressure(pager)) {
        return false;
    }
    wait_poll(pager);
    bool moving = false;
    FOR_EACH_SPACE (space, pager) {
        reclaim_shed(space);
        prefetch_move_ahead(space, 0);
        moving |=
            !migrator_is_idle(&space->migrator) ||
            (space->pages.policy->evict_ahead != NULL && timeline_allows_remap(&pager->timeline) &&
             pager->timeline.done_seq < pager->timeline.seq);
    }
    return moving;
}

void pager_drive_unlocking(struct pager *pager, bool (*is_pending)(void *thing), void *thing) {
    ASSERT_LOCKED();
    struct wait wait = {.changed = true};
    uint64_t seq = pager->timeline.seq;
    while ((!wait.changed || pager_drive(pager)) && pager->timeline.captures == 0 &&
           (is_pending != NULL ? is_pending(thing) : pager->timeline.done_seq < seq) &&
           wait_unlocking(pager, &wait)) {
    }
}

void pager_waited(struct pager *pager) {
    ASSERT_LOCKED();
    lifetimes_waited(pager);
    FOR_EACH_SPACE (space, pager) {
        stopwatch_poll(&space->migrator.stopwatch);
        if (space_overflows(space)) {
            pager_review_device_limit(pager, space->pages.frames.device, 0);
        }
        if (space_held_bytes(space) > space->pages.frames.tiers[TIER_DEVICE].budget->limit_bytes) {
            wait_poll(pager);
            reclaim_shed(space);
        }
    }
}

struct work_count pager_work_count(const struct pager *pager) {
    ASSERT_LOCKED();
    return (struct work_count){pager->timeline.seq, pager->timeline.done_seq};
}

struct timed_span *pager_mark(struct pager *pager, int device, void *stream, enum span_kind kind) {
    ASSERT_LOCKED();
    struct space *space = pager->spaces[device];
    uint64_t number =
        space != NULL ? stopwatch_start(&space->migrator.stopwatch, stream, kind, 0) : 0;
    return number != 0 ? &stopwatch_timing(&space->migrator.stopwatch, number)->span : NULL;
}

void pager_read_timers(struct pager *pager) {
    ASSERT_LOCKED();
    FOR_EACH_SPACE (space, pager) {
        stopwatch_poll(&space->migrator.stopwatch);
        stopwatch_poll(&space->collectives);
    }
}
