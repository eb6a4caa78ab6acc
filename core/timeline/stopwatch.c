#include "core/timeline/stopwatch.h"

/* Laps are read in batches, when most have long ended. */
enum { UNREAD_LAPS = STOPWATCH_LAPS / 4 };

static void destroy(const struct gpu *gpu, void **timer) {
    if (*timer != NULL) {
        gpu->destroy_fence(*timer);
        *timer = NULL;
    }
}

/* A timer from another context is refused, and a new one serves next time. */
static bool record(const struct gpu *gpu, void *stream, void **timer) {
    if (!gpu->record_timer(stream, timer)) {
        destroy(gpu, timer);
    }
    return *timer != NULL;
}

uint64_t stopwatch_start(struct stopwatch *stopwatch, void *stream, enum lap_kind kind,
                         uint64_t bytes) {
    if (stopwatch->started - stopwatch->read >= UNREAD_LAPS) {
        stopwatch_poll(stopwatch);
    }
    struct lap *lap = stopwatch_lap(stopwatch, stopwatch->started + 1);
    if (stopwatch->timeline->captures > 0 ||
        stopwatch->started - stopwatch->read == STOPWATCH_LAPS ||
        !record(stopwatch->timeline->gpu, stream, &lap->timers[0])) {
        return 0;
    }
    lap->kind = kind;
    lap->bytes = bytes;
    lap->state = kind == LAP_MARK ? LAP_STOPPED : LAP_RUNNING;
    return ++stopwatch->started;
}

void stopwatch_stop(struct stopwatch *stopwatch, void *stream, uint64_t number) {
    struct lap *lap = stopwatch_lap(stopwatch, number);
    if (number > stopwatch->read) {
        lap->state = stream != NULL && stopwatch->timeline->captures == 0 &&
                             record(stopwatch->timeline->gpu, stream, &lap->timers[1])
                         ? LAP_STOPPED
                         : LAP_DROPPED;
    }
}

/* Each start is measured from the one before, since the driver's figure has few digits. */
static void count_lap(struct stopwatch *stopwatch, struct lap *lap, double duration_ns) {
    const struct gpu *gpu = stopwatch->timeline->gpu;
    double since_ns = 0;
    if (stopwatch->origin != NULL &&
        gpu->time_between(stopwatch->origin, lap->timers[0], &since_ns) == FENCE_PASSED) {
        stopwatch->origin_ns += since_ns;
    }
    void *spare = stopwatch->origin;
    stopwatch->origin = lap->timers[0];
    lap->timers[0] = spare;

    uint64_t start_ns = (uint64_t)MAX(stopwatch->origin_ns, 0);
    uint64_t lasted_ns = (uint64_t)MAX(duration_ns, 0);
    if (lap->kind != LAP_MARK) {
        stopwatch->first_ns = stopwatch->last_ns == 0 ? start_ns : stopwatch->first_ns;
        stopwatch->last_ns = MAX(stopwatch->last_ns, start_ns + lasted_ns);
    }
    struct lap_totals *totals = &stopwatch->totals[lap->kind];
    totals->count++;
    totals->bytes += lap->bytes;
    totals->duration_ns += lasted_ns;
    if (stopwatch->listener != NULL) {
        stopwatch->listener(stopwatch->device, lap, start_ns, lasted_ns);
    }
}

void stopwatch_poll(struct stopwatch *stopwatch) {
    for (; stopwatch->read < stopwatch->started && stopwatch->timeline->captures == 0;
         stopwatch->read++) {
        struct lap *lap = stopwatch_lap(stopwatch, stopwatch->read + 1);
        double duration_ns = 0;
        enum fence_state state =
            lap->state == LAP_STOPPED
                ? stopwatch->timeline->gpu->time_between(
                      lap->timers[0], lap->timers[lap->kind != LAP_MARK], &duration_ns)
            : lap->state == LAP_RUNNING ? FENCE_PENDING
                                        : FENCE_BROKEN;
        if (state == FENCE_PENDING) {
            return;
        }
        if (state == FENCE_PASSED) {
            count_lap(stopwatch, lap, duration_ns);
        }
    }
}

void stopwatch_clear(struct stopwatch *stopwatch) {
    const struct gpu *gpu = stopwatch->timeline->gpu;
    stopwatch_poll(stopwatch);
    stopwatch->read = stopwatch->started;
    destroy(gpu, &stopwatch->origin);
    for (size_t i = 0; i < STOPWATCH_LAPS; i++) {
        destroy(gpu, &stopwatch->laps[i].timers[0]);
        destroy(gpu, &stopwatch->laps[i].timers[1]);
    }
}
