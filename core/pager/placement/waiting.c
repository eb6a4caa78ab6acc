#include "core/pager/placement/waiting.h"
#include "core/pager/placement/prefetch.h"

enum { MOST_POLL_ERRORS = 3 };

/* A deadline passes only after this many polls without progress. Elapsed time alone does not show
 * that the GPU is stuck, since the waiting thread may have been stopped or descheduled. */
enum { FEWEST_POLLS_WITHOUT_PROGRESS = 64 };

struct tally {
    uint64_t started, ended; /* how many moves have started and ended, on all devices */
    uint64_t stages_finished;
    bool broken;
};

void wait_poll(struct pager *pager) {
    ASSERT_LOCKED();
    timeline_poll(&pager->timeline);
    FOR_EACH_SPACE (space, pager) {
        pages_end_collectives(&space->pages);
        migrator_poll(&space->migrator);
        if (space->migrator.mismatch.end != 0 && state_stop_moves(pager)) {
            pager->listeners.on_mismatch(&space->migrator.mismatch);
        }
    }
}

static struct tally tally_of(const struct pager *pager) {
    struct tally tally = {.broken = pager->timeline.broken};
    FOR_EACH_SPACE (space, pager) {
        tally.started += space->migrator.started;
        tally.ended += space->migrator.ended;
        for (enum lane lane = 0; lane < LANES; lane++) {
            tally.stages_finished += space->migrator.lanes[lane].finished;
        }
        tally.broken |= space->migrator.broken;
    }
    return tally;
}

static uint64_t progress_of(const struct pager *pager, const struct wait *wait,
                            struct tally tally) {
    return MIN(pager->timeline.done_seq, wait->horizon_seq) +
           MIN(pager->timeline.local_done_seq, wait->horizon_seq) +
           MIN(tally.ended, wait->horizon_moves);
}

/* Returns whether work that has already outlasted a deadline is still unfinished. Work that only
 * waits for another rank does not count while moves are in flight, since the moves do not depend on
 * that work. */
static bool is_stuck(const struct pager *pager) {
    const struct timeline *timeline = &pager->timeline;
    struct tally tally = tally_of(pager);
    return pager->stuck_seq > timeline->done_seq &&
           (pager->stuck_seq > timeline->local_done_seq || tally.started == tally.ended);
}

/* Returns whether to give up the wait. When a deadline passes, it records the unfinished work, so
 * that later waits with the usual deadline give up at once until that work is done. */
static bool check_deadline(struct pager *pager, const struct wait *wait, uint64_t now_ns) {
    const struct timeline *timeline = &pager->timeline;
    if (timeline->captures > 0 ||
        (timeline->are_moves_suspended && timeline->done_seq == timeline->seq) ||
        wait->errors > MOST_POLL_ERRORS || (wait->timeout_ns == 0 && is_stuck(pager))) {
        return true;
    }
    bool is_late = now_ns - wait->since_ns > MAX(wait->timeout_ns, pager->setup.deadline_ns) &&
                   wait->polls_without_progress >= FEWEST_POLLS_WITHOUT_PROGRESS;
    if (is_late) {
        pager->stuck_seq = timeline->done_seq + (timeline->done_seq < timeline->seq);
        pager->deadlines_passed++;
    }
    return is_late;
}

bool wait_unlocking(struct pager *pager, struct wait *wait) {
    ASSERT_LOCKED();
    struct timeline *timeline = &pager->timeline;
    if (wait->moves_ahead != NULL && (wait->changed || wait->since_ns == 0)) {
        prefetch_move_ahead(wait->moves_ahead, wait->needed_frames);
    }
    uint64_t now_ns = timeline->gpu->now_ns();
    struct tally before = tally_of(pager);
    if (before.started != wait->moves_seen) {
        wait->horizon_moves = wait->moves_seen = before.started;
    }
    if (wait->since_ns == 0) {
        wait->since_ns = now_ns;
        wait->horizon_seq = timeline->seq;
        wait->progress = progress_of(pager, wait, before);
    }
    if (check_deadline(pager, wait, now_ns)) {
        return false;
    }
    uint64_t done_seq = timeline->done_seq + timeline->local_done_seq;
    uint64_t seq = timeline->seq;
    timeline->gpu->pause_unlocking(now_ns - wait->since_ns);
    wait_poll(pager);
    struct tally after = tally_of(pager);
    uint64_t progress = progress_of(pager, wait, after);
    wait->moves_seen = after.started;
    wait->errors += after.broken;
    wait->changed = progress != wait->progress || after.stages_finished != before.stages_finished ||
                    done_seq != timeline->done_seq + timeline->local_done_seq ||
                    seq != timeline->seq;
    wait->polls_without_progress++;
    if (progress != wait->progress) {
        wait->polls_without_progress = 0;
        wait->progress = progress;
        wait->since_ns = now_ns;
    }
    return true;
}

bool wait_for_stamp_unlocking(struct pager *pager, const struct stamp *stamp, struct wait *wait) {
    if (!timeline_is_done(&pager->timeline, *stamp)) {
        wait_poll(pager);
    }
    while (!timeline_is_done(&pager->timeline, *stamp)) {
        if (!wait_unlocking(pager, wait)) {
            return false;
        }
    }
    return true;
}

bool wait_until_mappable_unlocking(struct pager *pager, struct wait *wait) {
    return wait_for_stamp_unlocking(pager, &pager->timeline.unbounded, wait);
}

void wait_for_moves_unlocking(struct pager *pager, struct wait *wait) {
    uint64_t started[MAX_DEVICES] = {0};
    FOR_EACH_SPACE (space, pager) {
        started[space->pages.frames.device] = space->migrator.started;
    }
    FOR_EACH_SPACE (space, pager) {
        while (migrator_is_active_before(&space->migrator, started[space->pages.frames.device]) &&
               wait_unlocking(pager, wait)) {
        }
    }
    FOR_EACH_SPACE (space, pager) {
        migrator_give_up_all(&space->migrator);
    }
}
