/* Times intervals of a stream on the GPU's own clock, without ever waiting for the GPU. The timings
 * go to pace.h for the policy, to slowdown.h for the report, and to the pager's listeners.
 *
 * A *timed span* is a pair of timers, which are CUDA events with timing enabled. A span around a
 * page's copy gives PCIe's rate. A span around a launch's wait for pages gives the time that the
 * stream stood idle, which is zero if earlier work kept the stream busy. Spans are read in the
 * order in which they started, and a span that cannot be recorded or read is dropped. */
#ifndef MEMSHIM_CORE_PAGER_MEASURE_STOPWATCH_H
#define MEMSHIM_CORE_PAGER_MEASURE_STOPWATCH_H

#include "core/pager/measure/pace.h"
#include "core/pager/measure/slowdown.h"
#include "core/pager/sync/timeline.h"

/* Each launch that has been submitted and has not finished may have three timed spans. */
enum { STOPWATCH_SPANS = 1024 };

struct timing {
    struct timed_span span;
    enum { SPAN_RUNNING, SPAN_STOPPED, SPAN_DROPPED } state;
    void *timers[2];
};

struct stopwatch {
    const struct timeline *timeline;
    int device;
    struct pace *pace;         /* if not NULL, receives each timed span */
    struct slowdown *slowdown; /* receives each timed launch and digest */
    /* Optional. If this listener is set, every copy is timed and not only a sample. */
    span_listener *listener;
    span_listener *step_listener; /* optional; receives the SPAN_STEP instants */
    void *origin;                 /* the start timer of the span that was read last */
    double origin_ns;           /* the time of `origin`, counted from the start of the first span */
    uint64_t first_ns, last_ns; /* the first start and last end of spans that are not instants */
    uint64_t started, read;     /* how many spans have been started, and read or dropped */
    struct span_totals totals[SPAN_KINDS];
    struct timing timings[STOPWATCH_SPANS];
};

/* Starts a timed span on the stream. Returns the span's number, or 0 if it cannot be timed. The
 * caller may release the lock before it stops the span. An instant needs no stop. */
uint64_t stopwatch_start(struct stopwatch *stopwatch, void *stream, enum span_kind kind,
                         uint64_t bytes);
/* Ends the timed span, or drops it if `stream` is NULL. It does nothing if `number` is 0. */
void stopwatch_stop(struct stopwatch *stopwatch, void *stream, uint64_t number);
/* Reads the timed spans that have ended. */
void stopwatch_poll(struct stopwatch *stopwatch);
/* Destroys the timers, because their context is about to end. Unfinished spans are dropped. */
void stopwatch_clear(struct stopwatch *stopwatch);

static inline struct timing *stopwatch_timing(struct stopwatch *stopwatch, uint64_t number) {
    return &stopwatch->timings[number % STOPWATCH_SPANS];
}

/* Stores a note with the span for its reader. It does nothing if `number` is 0. */
static inline void stopwatch_note(struct stopwatch *stopwatch, uint64_t number, size_t index,
                                  uint64_t note) {
    if (number != 0) {
        stopwatch_timing(stopwatch, number)->span.notes[index] = note;
    }
}

#endif
