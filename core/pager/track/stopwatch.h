/* Times stretches of a stream on the GPU's own clock, without ever waiting for it.
 *
 * A *timed span* is a pair of timers. Around a page's copy it gives the link's rate. Around a
 * launch's wait for pages it gives the time that the stream stood idle, which is zero if earlier
 * work kept it busy. A timed span that cannot be recorded or read is dropped. */
#ifndef MEMSHIM_CORE_PAGER_TRACK_STOPWATCH_H
#define MEMSHIM_CORE_PAGER_TRACK_STOPWATCH_H

#include "core/pager/track/timeline.h"

enum { STOPWATCH_SPANS = 256, SPAN_NOTES = 9 };

enum span_kind {
    SPAN_COPY_TO_DEVICE = TIER_DEVICE,
    SPAN_COPY_TO_HOST = TIER_HOST,
    SPAN_STALL,
    SPAN_UNBOUNDED_STALL,
    SPAN_MARK, /* an instant */
    SPAN_KINDS,
};

struct timed_span {
    enum span_kind kind;
    enum { SPAN_RUNNING, SPAN_STOPPED, SPAN_DROPPED } state;
    uint64_t bytes;
    uint64_t notes[SPAN_NOTES]; /* the caller's */
    void *timers[2];
};

struct span_totals {
    uint64_t count, bytes, duration_ns;
};

struct stopwatch {
    const struct timeline *timeline;
    int device;
    /* Optional. With it, every copy is timed and not only a sample. */
    void (*listener)(int device, const struct timed_span *span, uint64_t start_ns,
                     uint64_t duration_ns);
    void *origin; /* the start of the timed span that was read last */
    double origin_ns;
    uint64_t first_ns, last_ns; /* of the timed spans that are not marks */
    uint64_t started, read;
    struct span_totals totals[SPAN_KINDS];
    struct timed_span spans[STOPWATCH_SPANS];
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

static inline struct timed_span *stopwatch_span(struct stopwatch *stopwatch, uint64_t number) {
    return &stopwatch->spans[number % STOPWATCH_SPANS];
}

#endif
