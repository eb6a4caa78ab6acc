/* Times stretches of a stream on the GPU's own clock, without ever waiting for it.
 *
 * A *lap* is a pair of timers. Around a page's copy it gives the link's rate. Around a launch's
 * wait for pages it gives the time that the stream stood idle, which is zero if earlier work kept
 * it busy. A lap that cannot be recorded or read is dropped. */
#ifndef MEMSHIM_CORE_TIMELINE_STOPWATCH_H
#define MEMSHIM_CORE_TIMELINE_STOPWATCH_H

#include "core/timeline/timeline.h"

enum { STOPWATCH_LAPS = 256, LAP_NOTES = 9 };

enum lap_kind {
    LAP_COPY_TO_DEVICE = TIER_DEVICE,
    LAP_COPY_TO_HOST = TIER_HOST,
    LAP_STALL,
    LAP_UNBOUNDED_STALL,
    LAP_MARK, /* an instant */
    LAP_KINDS,
};

struct lap {
    enum lap_kind kind;
    enum { LAP_RUNNING, LAP_STOPPED, LAP_DROPPED } state;
    uint64_t bytes;
    uint64_t notes[LAP_NOTES]; /* the caller's */
    void *timers[2];
};

struct lap_totals {
    uint64_t count, bytes, duration_ns;
};

struct stopwatch {
    const struct timeline *timeline;
    int device;
    /* Optional. With it, every copy is timed and not only a sample. */
    void (*listener)(int device, const struct lap *lap, uint64_t start_ns, uint64_t duration_ns);
    void *origin; /* the start of the lap that was read last */
    double origin_ns;
    uint64_t first_ns, last_ns; /* of the laps that are not marks */
    uint64_t started, read;
    struct lap_totals totals[LAP_KINDS];
    struct lap laps[STOPWATCH_LAPS];
};

/* Returns the lap's number, or 0 if it is not timed. The lock may be given up before its stop. */
uint64_t stopwatch_start(struct stopwatch *stopwatch, void *stream, enum lap_kind kind,
                         uint64_t bytes);
/* A NULL stream drops the lap. */
void stopwatch_stop(struct stopwatch *stopwatch, void *stream, uint64_t number);
/* Reads the laps that have ended. */
void stopwatch_poll(struct stopwatch *stopwatch);
/* Destroys the timers, whose context is going away. */
void stopwatch_clear(struct stopwatch *stopwatch);

static inline struct lap *stopwatch_lap(struct stopwatch *stopwatch, uint64_t number) {
    return &stopwatch->laps[number % STOPWATCH_LAPS];
}

#endif
