/* MEMSHIM_TRACE's text, in the Trace Event format that Perfetto and Chrome read. Each device is a
 * process, with tracks for backward passes, stalls and the two directions of the link. */
#ifndef MEMSHIM_CORE_PROFILE_REPORT_TRACE_H
#define MEMSHIM_CORE_PROFILE_REPORT_TRACE_H

#include "core/profile/analysis/run.h"

#define TRACE_ENDING "\n]}\n"

enum { TRACE_FORMAT_VERSION = 1, TRACE_EVENT_BYTES = 2048 };

/* Start with {0}, and set `run`. The owner empties the text while an event's bytes still fit. */
struct trace {
    const struct run *run;
    bool has_begun;
    struct {
        bool is_named, in_backward;
        uint64_t free_from_ns[SPAN_KINDS];
    } devices[MAX_DEVICES];
    size_t length;
    char text[64 * KIB];
};

/* Makes the timed span a mark that holds the present memory. */
void trace_note_memory(const struct run *run, struct timed_span *span);
void trace_add_span(struct trace *trace, int device, const struct timed_span *span,
                    uint64_t start_ns, uint64_t duration_ns);

#endif
