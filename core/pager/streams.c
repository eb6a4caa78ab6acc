/* The program's streams, from their first use to the end of their context. */
#include "core/pager/state/state.h"

#include <stdlib.h>

struct tracker *pager_add_stream(struct pager *pager, void *stream, struct stream_traits traits) {
    ASSERT_LOCKED();
    struct tracker *tracker = calloc(1, sizeof *tracker);
    if (tracker != NULL) {
        tracker->stream = stream;
        tracker->id = ++pager->last_tracker_id;
        tracker->traits = traits;
    }
    return tracker;
}

void pager_close_stream(struct pager *pager, struct tracker *tracker) {
    ASSERT_LOCKED();
    tracker_fence(tracker, pager->timeline.gpu, false);
}

bool pager_remove_stream(struct pager *pager, struct tracker *tracker) {
    ASSERT_LOCKED();
    if (tracker->open > 0 || tracker_pending_seq(tracker) != UINT64_MAX) {
        return false;
    }
    timeline_forget(&pager->timeline, tracker);
    tracker_pause(tracker, pager->timeline.gpu);
    free(tracker);
    return true;
}

void pager_pause_stream(struct pager *pager, struct tracker *tracker) {
    ASSERT_LOCKED();
    tracker_pause(tracker, pager->timeline.gpu);
}

void pager_resume_stream(struct tracker *tracker, bool has_ended) {
    ASSERT_LOCKED();
    tracker_resume(tracker, has_ended);
}

void pager_pause_copies(struct pager *pager, int device) {
    ASSERT_LOCKED();
    struct space *space = pager->spaces[device];
    if (space != NULL) {
        migrator_give_up_all(&space->migrator);
        for (enum lane lane = 0; lane < LANES; lane++) {
            tracker_pause(&space->migrator.lanes[lane].tracker, pager->timeline.gpu);
        }
    }
}

void pager_resume_copies(struct pager *pager, int device, bool has_ended) {
    ASSERT_LOCKED();
    struct space *space = pager->spaces[device];
    if (space != NULL) {
        for (enum lane lane = 0; lane < LANES; lane++) {
            tracker_resume(&space->migrator.lanes[lane].tracker, has_ended);
        }
        migrator_poll(&space->migrator);
    }
}

void pager_drop_timers(struct pager *pager) {
    ASSERT_LOCKED();
    FOR_EACH_SPACE (space, pager) {
        stopwatch_clear(&space->migrator.stopwatch);
        stopwatch_clear(&space->collectives);
    }
}

void pager_read_timers(struct pager *pager) {
    ASSERT_LOCKED();
    FOR_EACH_SPACE (space, pager) {
        stopwatch_poll(&space->migrator.stopwatch);
        stopwatch_poll(&space->collectives);
    }
}

struct timed_span *pager_mark(struct pager *pager, int device, void *stream, enum span_kind kind) {
    ASSERT_LOCKED();
    struct space *space = pager->spaces[device];
    uint64_t number =
        space != NULL ? stopwatch_start(&space->migrator.stopwatch, stream, kind, 0) : 0;
    return number != 0 ? &stopwatch_timing(&space->migrator.stopwatch, number)->span : NULL;
}

struct work_count pager_work_count(const struct pager *pager) {
    ASSERT_LOCKED();
    return (struct work_count){pager->timeline.seq, pager->timeline.done_seq};
}
