#include "shim/profiler/step_marks.h"
#include "shim/profiler/record.h"

/* The minimum number of launches between marks. Several short steps share one mark, so that the
 * cost of marking is negligible. The first KEPT_MARKS marks are closer together: every step gets a
 * mark if the job runs backward passes or marks its own steps, and otherwise the smaller spacing
 * applies. */
enum { LAUNCHES_A_MARK = 1024, LAUNCHES_AN_EARLY_MARK = 128 };
/* Indexes into a span's `notes`, which hold the counters from the time when the mark was placed. */
enum {
    NOTE_RULE,
    NOTE_STEPS,
    NOTE_MOVED,
    NOTE_IN_PLACE,
    NOTE_COLLECTIVE_NS,
    NOTE_COLLECTIVE_BYTES,
    NOTE_IN_PLACE_NS,
    NOTE_LAUNCH,
    NOTE_DIGESTED,
};

/* Each GPU has its own clock, so steps are timed on only one device. */
static int first_device = NO_DEVICE, timed_device = NO_DEVICE;
static struct step_count marked;
static uint64_t marks, marked_launch;

static void mark(int device, void *stream, struct step_count count) {
    pager_read_timers(process.pager);
    struct timed_span *span = pager_mark(process.pager, device, stream, SPAN_STEP);
    if (span != NULL) {
        struct pager_meters meters = pager_meters(process.pager);
        span->notes[NOTE_RULE] = count.rule;
        span->notes[NOTE_STEPS] = count.steps;
        span->notes[NOTE_MOVED] = meters.moved_bytes[TIER_DEVICE] + meters.moved_bytes[TIER_HOST];
        span->notes[NOTE_IN_PLACE] = meters.in_place_bytes;
        span->notes[NOTE_IN_PLACE_NS] = (uint64_t)meters.in_place_estimate_ns;
        span->notes[NOTE_LAUNCH] = record_run()->profile->buffers.now.launch;
        span->notes[NOTE_DIGESTED] = meters.digested_bytes;
        span->notes[NOTE_COLLECTIVE_NS] = meters.collective_ns;
        span->notes[NOTE_COLLECTIVE_BYTES] = collectives_volume_bytes(&record_run()->collectives);
    }
}

void step_marks_launch(int device, void *stream) {
    const struct profile *profile = record_run()->profile;
    struct step_count count = profile_step_count(profile);
    if (first_device == NO_DEVICE) {
        first_device = device;
        mark(device, stream, (struct step_count){0});
    }
    if (count.steps == 0 || (count.steps == marked.steps && count.rule == marked.rule)) {
        return;
    }
    if (count.rule != marked.rule || timed_device == NO_DEVICE) {
        timed_device = device;
        marks = 0;
    }
    if (device != timed_device) {
        return;
    }
    marked = count;
    bool is_repeat = profile->roles.passes == 0 && !profile->steps_are_marked;
    uint64_t spacing = marks >= KEPT_MARKS ? LAUNCHES_A_MARK
                       : is_repeat         ? LAUNCHES_AN_EARLY_MARK
                                           : 0;
    if (profile->buffers.now.launch - marked_launch >= spacing) {
        marks++;
        marked_launch = profile->buffers.now.launch;
        mark(device, stream, count);
    }
}

/* The pager reads timed spans in order, so its total of stalls now covers exactly the stalls before
 * this mark. A mark with 0 steps is the mark of the first launch. */
void step_marks_passed(int device, const struct timed_span *span, uint64_t start_ns,
                       uint64_t duration_ns) {
    (void)duration_ns;
    struct step_times *times = &record_run()->step_times;
    times->has_origin =
        device == first_device && (times->has_origin || span->notes[NOTE_STEPS] == 0);
    if (span->notes[NOTE_STEPS] == 0) {
        times->origin_ns = start_ns;
        return;
    }
    struct pager_meters meters = pager_meters(process.pager);
    const struct step_mark mark = {
        .steps = span->notes[NOTE_STEPS],
        .at_ns = start_ns,
        .stalled_ns = meters.stalled_ns,
        .moved_bytes = span->notes[NOTE_MOVED],
        .in_place_bytes = span->notes[NOTE_IN_PLACE],
        .collective_ns = span->notes[NOTE_COLLECTIVE_NS],
        .collective_bytes = span->notes[NOTE_COLLECTIVE_BYTES],
        .in_place_ns = (double)span->notes[NOTE_IN_PLACE_NS] + meters.in_place_correction_ns,
        .launch = span->notes[NOTE_LAUNCH],
        .digested_bytes = span->notes[NOTE_DIGESTED],
    };
    step_times_add(times, span->notes[NOTE_RULE], mark);
}
