#include "core/pager/measure/stopwatch.h"

/* Timed spans are read in batches, when most have long ended. */
enum { UNREAD_SPANS = 64 };

static bool is_instant(enum span_kind kind) {
    return kind == SPAN_MARK || kind == SPAN_STEP;
}

static void destroy(const struct gpu *gpu, void **timer) {
    if (*timer != NULL) {
        gpu->destroy_fence(*timer);
        *timer = NULL;
    }
}

/* Records the timer, and returns whether that succeeded. The driver refuses a timer from another
 * context, so a timer that fails is destroyed, and the next call creates a new timer. */
static bool record(const struct gpu *gpu, void *stream, void **timer) {
    if (!gpu->record_timer(stream, timer)) {
        destroy(gpu, timer);
    }
    return *timer != NULL;
}

uint64_t stopwatch_start(struct stopwatch *stopwatch, void *stream, enum span_kind kind,
                         uint64_t bytes) {
    if (stopwatch->started - stopwatch->read >= UNREAD_SPANS) {
        stopwatch_poll(stopwatch);
    }
    struct timing *timing = stopwatch_timing(stopwatch, stopwatch->started + 1);
    if (stopwatch->timeline->captures > 0 ||
        stopwatch->started - stopwatch->read == STOPWATCH_SPANS ||
        !record(stopwatch->timeline->gpu, stream, &timing->timers[0])) {
        return 0;
    }
    timing->span.kind = kind;
    timing->span.bytes = bytes;
    timing->state = is_instant(kind) ? SPAN_STOPPED : SPAN_RUNNING;
    return ++stopwatch->started;
}

void stopwatch_stop(struct stopwatch *stopwatch, void *stream, uint64_t number) {
    struct timing *timing = stopwatch_timing(stopwatch, number);
    if (number > stopwatch->read) {
        timing->state = stream != NULL && stopwatch->timeline->captures == 0 &&
                                record(stopwatch->timeline->gpu, stream, &timing->timers[1])
                            ? SPAN_STOPPED
                            : SPAN_DROPPED;
    }
}

/* Adds a finished span to the totals, and passes it on. Each span's start is measured from the
 * previous span's start, because the driver gives elapsed time as a float, which is too coarse for
 * long intervals. */
static void count_span(struct stopwatch *stopwatch, struct timing *timing, double duration_ns) {
    const struct gpu *gpu = stopwatch->timeline->gpu;
    double since_ns = 0;
    if (stopwatch->origin != NULL &&
        gpu->time_between(stopwatch->origin, timing->timers[0], &since_ns) == FENCE_PASSED) {
        stopwatch->origin_ns += since_ns;
    }
    void *spare = stopwatch->origin;
    stopwatch->origin = timing->timers[0];
    timing->timers[0] = spare;

    uint64_t start_ns = (uint64_t)MAX(stopwatch->origin_ns, 0);
    uint64_t lasted_ns = (uint64_t)MAX(duration_ns, 0);
    if (!is_instant(timing->span.kind)) {
        stopwatch->first_ns = stopwatch->last_ns == 0 ? start_ns : stopwatch->first_ns;
        stopwatch->last_ns = MAX(stopwatch->last_ns, start_ns + lasted_ns);
    }
    struct span_totals *totals = &stopwatch->totals[timing->span.kind];
    totals->count++;
    totals->bytes += timing->span.bytes;
    totals->duration_ns += lasted_ns;
    if (stopwatch->pace != NULL) {
        pace_see_span(stopwatch->pace, &timing->span, start_ns, lasted_ns);
    }
    if (timing->span.kind == SPAN_LAUNCH || timing->span.kind == SPAN_DIGEST) {
        slowdown_see_span(stopwatch->slowdown, &timing->span, lasted_ns);
    }
    span_listener *listener =
        timing->span.kind == SPAN_STEP ? stopwatch->step_listener : stopwatch->listener;
    if (listener != NULL && timing->span.kind <= SPAN_STEP) {
        listener(stopwatch->device, &timing->span, start_ns, lasted_ns);
    }
}

void stopwatch_poll(struct stopwatch *stopwatch) {
    for (; stopwatch->read < stopwatch->started && stopwatch->timeline->captures == 0;
         stopwatch->read++) {
        struct timing *timing = stopwatch_timing(stopwatch, stopwatch->read + 1);
        double duration_ns = 0;
        enum fence_state state =
            timing->state == SPAN_STOPPED
                ? stopwatch->timeline->gpu->time_between(
                      timing->timers[0], timing->timers[!is_instant(timing->span.kind)],
                      &duration_ns)
            : timing->state == SPAN_RUNNING ? FENCE_PENDING
                                            : FENCE_BROKEN;
        if (state == FENCE_PENDING) {
            return;
        }
        if (state == FENCE_PASSED) {
            count_span(stopwatch, timing, duration_ns);
        }
    }
}

void stopwatch_clear(struct stopwatch *stopwatch) {
    const struct gpu *gpu = stopwatch->timeline->gpu;
    stopwatch_poll(stopwatch);
    stopwatch->read = stopwatch->started;
    destroy(gpu, &stopwatch->origin);
    for (size_t i = 0; i < STOPWATCH_SPANS; i++) {
        destroy(gpu, &stopwatch->timings[i].timers[0]);
        destroy(gpu, &stopwatch->timings[i].timers[1]);
    }
}
