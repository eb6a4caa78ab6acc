#include "core/profile/report/trace.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

/* The values that a mark carries in timed_span.notes. Activations and temporaries share one
 * counter, since a short-lived buffer's role becomes known only later. */
enum note {
    NOTE_PARAMETERS,
    NOTE_GRADIENTS,
    NOTE_OPTIMIZER,
    NOTE_SHORT_LIVED,
    NOTE_OTHER,
    NOTE_IDLE_CACHE,
    NOTE_DEVICE,
    NOTE_HOST,
    NOTE_IN_BACKWARD,
    NOTES,
};

_Static_assert((int)NOTES <= (int)SPAN_NOTES, "a mark holds every note");

enum { TRACK_PASSES = SPAN_MARK + 1, ROUNDING_NS = 2 };

static const char *const span_names[] = {[SPAN_COPY_TO_DEVICE] = "to device",
                                         [SPAN_COPY_TO_HOST] = "to host",
                                         [SPAN_STALL] = "stall",
                                         [SPAN_UNBOUNDED_STALL] = "stall before unbounded work",
                                         [SPAN_MARK] = "passes"};

__attribute__((format(printf, 2, 3))) static void put(struct trace *trace, const char *format,
                                                      ...) {
    va_list arguments;
    va_start(arguments, format);
    trace->length += (size_t)vsnprintf(trace->text + trace->length,
                                       sizeof trace->text - trace->length, format, arguments);
    va_end(arguments);
}

/* The format's times are in microseconds. They are printed with integer conversions, so that the
 * locale cannot change the decimal point. */
static void put_time(struct trace *trace, const char *key, uint64_t nanoseconds) {
    put(trace, ",\"%s\":%" PRIu64 ".%03" PRIu64, key, nanoseconds / 1000, nanoseconds % 1000);
}

static void open_event(struct trace *trace, char phase, const char *name, int device, int track,
                       uint64_t start_ns) {
    put(trace, "%s\n{\"ph\":\"%c\",\"name\":\"%s\",\"pid\":%d,\"tid\":%d",
        trace->has_begun ? "," : "", phase, name, device + 1, (device + 1) * 100 + track);
    put_time(trace, "ts", start_ns);
    trace->has_begun = true;
}

static void name_tracks(struct trace *trace, int device) {
    bool is_simulated = trace->run->simulated_profile != NULL;
    if (!trace->has_begun) {
        put(trace,
            "{\"otherData\":{\"memshim_trace_version\":%d,\"simulated\":%s},\"traceEvents\":[",
            TRACE_FORMAT_VERSION, is_simulated ? "true" : "false");
    }
    open_event(trace, 'M', "process_name", device, 0, 0);
    put(trace, ",\"args\":{\"name\":\"%sGPU %d, rank %d\"}}", is_simulated ? "simulated " : "",
        device, trace->run->rank);
    for (int kind = 0; kind <= SPAN_MARK; kind++) {
        open_event(trace, 'M', "thread_name", device, kind + 1, 0);
        put(trace, ",\"args\":{\"name\":\"%s\"}}", span_names[kind]);
    }
    trace->devices[device].is_named = true;
}

void trace_note_memory(const struct run *run, struct timed_span *span) {
    struct snapshot now = profile_now(run->profile);
    struct meters meters = run_meters(run);
    span->kind = SPAN_MARK;
    span->notes[NOTE_PARAMETERS] = now.bytes[ROLE_PARAMETER];
    span->notes[NOTE_GRADIENTS] = now.bytes[ROLE_GRADIENT];
    span->notes[NOTE_OPTIMIZER] = now.bytes[ROLE_OPTIMIZER];
    span->notes[NOTE_SHORT_LIVED] = now.bytes[ROLE_ACTIVATION] + now.bytes[ROLE_TEMPORARY];
    span->notes[NOTE_OTHER] = now.bytes[ROLE_OTHER] + now.bytes[ROLE_UNMANAGED];
    span->notes[NOTE_IDLE_CACHE] = now.bytes[ROLE_IDLE_CACHE];
    span->notes[NOTE_DEVICE] = meters.live_bytes[TIER_DEVICE];
    span->notes[NOTE_HOST] = meters.live_bytes[TIER_HOST];
    span->notes[NOTE_IN_BACKWARD] = run->profile->roles.in_backward;
}

static void add_mark(struct trace *trace, int device, const uint64_t *notes, uint64_t at_ns) {
    static const char *const names[NOTES] = {"parameters", "gradients",  "optimizer", "short-lived",
                                             "other",      "idle cache", "device",    "host"};
    open_event(trace, 'C', "bytes", device, 0, at_ns);
    for (enum note note = 0; note < NOTE_IN_BACKWARD; note++) {
        put(trace, "%s\"%s\":%" PRIu64, note == 0 ? ",\"args\":{" : ",", names[note], notes[note]);
    }
    put(trace, "}}");
    bool in_backward = notes[NOTE_IN_BACKWARD] != 0;
    if (in_backward != trace->devices[device].in_backward) {
        open_event(trace, in_backward ? 'B' : 'E', "backward", device, TRACK_PASSES, at_ns);
        put(trace, "}");
        trace->devices[device].in_backward = in_backward;
    }
}

void trace_add_span(struct trace *trace, int device, const struct timed_span *span,
                    uint64_t start_ns, uint64_t duration_ns) {
    if (!trace->devices[device].is_named) {
        name_tracks(trace, device);
    }
    if (span->kind == SPAN_MARK) {
        add_mark(trace, device, span->notes, start_ns);
        return;
    }
    /* Slices on one track must not overlap, but rounding and several streams can make spans
     * overlap. So each slice starts no earlier than the end of the previous one. */
    uint64_t end_ns = start_ns + duration_ns;
    start_ns = MAX(start_ns, trace->devices[device].free_from_ns[span->kind]);
    if (end_ns > start_ns) {
        trace->devices[device].free_from_ns[span->kind] = end_ns + ROUNDING_NS;
        open_event(trace, 'X', span_names[span->kind], device, (int)span->kind + 1, start_ns);
        put_time(trace, "dur", end_ns - start_ns);
        put(trace, span->bytes > 0 ? ",\"args\":{\"bytes\":%" PRIu64 "}}" : "}", span->bytes);
    }
}
