/* The entry points for the program's threads and streams, from their first use to their end. */
#include "core/pager/liveness/lifetimes.h"
#include "core/pager/pager.h"

#include <stdlib.h>
#include <utlist.h>

struct thread_state *pager_add_thread(struct pager *pager) {
    ASSERT_LOCKED();
    struct thread_state *thread = calloc(1, sizeof *thread);
    if (thread != NULL) {
        DL_APPEND(pager->threads, thread);
    }
    return thread;
}

void pager_remove_thread(struct pager *pager, struct thread_state *thread) {
    ASSERT_LOCKED();
    lifetimes_end_thread(pager, thread);
    DL_DELETE(pager->threads, thread);
    free(thread->claims.items);
    free(thread);
}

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
