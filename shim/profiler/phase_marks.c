#include "shim/profiler/phase_marks.h"
#include "shim/profiler/record.h"
#include "shim/profiler/step_marks.h"

/* Phases and steps both use marks of the kind SPAN_STEP. The span's `bytes` field distinguishes
 * them: it is 1 + the phase's index in a phase's mark, and 0 in a step's mark. */

static int timed_device = NO_DEVICE;
static void *latest_stream; /* the latest launch's stream; NULL once a wait on it is marked */
static uint64_t passed_ns;  /* the time of the latest mark that has been read, or 0 */

/* If the mark cannot be placed, the next mark covers this stretch too. */
static void mark(struct run *run, void *stream) {
    struct phases *phases = &run->profile->phases;
    struct timed_span *span = run->has_several_clocks || run->profile->calls.has_given_up
                                  ? NULL
                                  : pager_mark(process.pager, timed_device, stream, SPAN_STEP);
    if (span != NULL) {
        span->bytes = 1 + phases_mark(phases, run_traffic_bytes(run));
    }
    phases->is_mark_due = false;
}

void phase_marks_launch(int device, void *stream) {
    struct run *run = record_run();
    if (device != timed_device) {
        run->has_several_clocks |= timed_device != NO_DEVICE;
        timed_device = device;
    }
    if (run->profile->phases.is_mark_due) {
        mark(run, stream);
    }
    latest_stream = stream;
}

bool phase_marks_are_behind(void) {
    return latest_stream != NULL && record_run()->profile->phases.last != PHASE_SETUP;
}

void phase_marks_wait(void *stream) {
    if (stream == latest_stream) {
        mark(record_run(), stream);
        latest_stream = NULL;
    }
}

void phase_marks_passed(int device, const struct timed_span *span, uint64_t start_ns,
                        uint64_t duration_ns) {
    if (span->bytes == 0) {
        step_marks_passed(device, span, start_ns, duration_ns);
        return;
    }
    struct run *run = record_run();
    passed_ns = MAX(passed_ns, run->step_times.origin_ns);
    run->profile->phases.all[span->bytes - 1].duration_ns += saturating_sub(start_ns, passed_ns);
    passed_ns = MAX(passed_ns, start_ns);
}
