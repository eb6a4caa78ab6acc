/* Times stretches of a stream on the GPU's own clock, without ever waiting for it.
 *
 * A *timed span* is a pair of timers. Around a page's copy it gives PCIe's rate. Around a
 * launch's wait for pages it gives the time that the stream stood idle, which is zero if earlier
 * work kept it busy. A timed span that cannot be recorded or read is dropped. */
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
    struct pace *pace;         /* if there is one, it is told of each timed span */
    struct slowdown *slowdown; /* is told of each timed launch */
    /* Optional. With it, every copy is timed and not only a sample. */
    span_listener *listener;
    span_listener *step_listener;
    void *origin; /* the start of the timed span that was read last */
    double origin_ns;
    uint64_t first_ns, last_ns; /* of the timed spans that are not marks */
    uint64_t started, read;
    struct span_totals totals[SPAN_KINDS];
    struct timing timings[STOPWATCH_SPANS];
};

/* Returns the timed span's number, or 0 if it is not timed. The lock may be given up before its
 * stop. */
uint64_t stopwatch_start(struct stopwatch *stopwatch, void *stream, enum span_kind kind,
                         uint64_t bytes);
/* A NULL stream drops the timed span. */
void stopwatch_stop(struct stopwatch *stopwatch, void *stream, uint64_t number);
/* Reads the timed spans that have ended. */
void stopwatch_poll(struct stopwatch *stopwatch);
/* Destroys the timers, whose context is going away. */
void stopwatch_clear(struct stopwatch *stopwatch);

static inline struct timing *stopwatch_timing(struct stopwatch *stopwatch, uint64_t number) {
    return &stopwatch->timings[number % STOPWATCH_SPANS];
}

/* Does nothing for a span that is not timed. */
static inline void stopwatch_note(struct stopwatch *stopwatch, uint64_t number, size_t index,
                                  uint64_t note) {
    if (number != 0) {
        stopwatch_timing(stopwatch, number)->span.notes[index] = note;
    }
}

#endif
