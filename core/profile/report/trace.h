/* Formats the timeline of MEMSHIM_TRACE, in the Trace Event format that Perfetto and Chrome read.
 * shim/profiler/tracing.c writes the text to the file. Each device appears as a process, with
 * tracks for backward passes, stalls and the two directions of PCIe. */
#ifndef MEMSHIM_CORE_PROFILE_REPORT_TRACE_H
#define MEMSHIM_CORE_PROFILE_REPORT_TRACE_H

#include "core/profile/analysis/run.h"

#define TRACE_ENDING "\n]}\n"

enum { TRACE_FORMAT_VERSION = 1, TRACE_EVENT_BYTES = 2048 };

/* Start with {0}, and set `run`. The owner must write out `text` and reset `length` often enough
 * that each call has at least TRACE_EVENT_BYTES of room. */
struct trace {
    const struct run *run;
    bool has_begun; /* the file's opening and at least one event have been formatted */
    struct {
        /* `is_named`: the device's tracks have been given their names. */
        bool is_named, in_backward;
        uint64_t free_from_ns[SPAN_KINDS]; /* the earliest start of the next slice on each track */
    } devices[MAX_DEVICES];
    size_t length;
    char text[64 * KIB];
};

/* Turns `span` into a SPAN_MARK that carries the present memory by role and by tier. */
void trace_note_memory(const struct run *run, struct timed_span *span);
/* Appends the events for a span whose time has been measured: a slice for a copy or a stall, or the
 * counters for a mark. */
void trace_add_span(struct trace *trace, int device, const struct timed_span *span,
                    uint64_t start_ns, uint64_t duration_ns);

#endif
