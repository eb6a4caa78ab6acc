#include "core/profile/analysis/phase_totals.h"

#include <string.h>

static bool is_trained(const struct phases *phases, const char *model) {
    for (size_t i = PHASE_SETUP + 1; i <= phases->last; i++) {
        if (phases->all[i].activity == ACTIVITY_LEARNING &&
            strcmp(phases->all[i].model, model) == 0) {
            return true;
        }
    }
    return false;
}

/* An inference job may leave autograd recording. So no phase is named "training" until a backward
 * pass has begun. */
static const char *name_of(const struct profile *profile, size_t index) {
    const struct phase *phase = &profile->phases.all[index];
    if (index == PHASE_SETUP || index == PHASE_OTHER) {
        return index == PHASE_SETUP ? "setup" : "other";
    }
    if (phase->activity == ACTIVITY_DECODING) {
        return "decoding";
    }
    if (profile->roles.passes == 0 || !is_trained(&profile->phases, phase->model)) {
        return phase->model;
    }
    return phase->activity == ACTIVITY_LEARNING ? "training" : "evaluation";
}

static struct phase_total *total_named(struct phase_totals *totals, const char *name) {
    size_t index = 0;
    while (index < totals->count && strcmp(totals->list[index].name, name) != 0) {
        index++;
    }
    if (index == totals->count) {
        totals->list[totals->count++] = (struct phase_total){.name = name, .is_measured = true};
    }
    return &totals->list[index];
}

/* Adds phase `index` to its merged total, `homes[index]`. The open stretch is added here too, since
 * phases.c adds a stretch to its phase only when the stretch closes. */
static void add_phase(struct phase_total *const *homes, const struct run *run, size_t index) {
    const struct phases *phases = &run->profile->phases;
    const struct phase *phase = &phases->all[index];
    struct phase_total *total = homes[index];
    bool is_open = index == phases->current && phases->has_run;
    for (size_t from = 0; from <= phases->last; from++) {
        uint64_t entries =
            phase->entries_from[from] + (uint64_t)(is_open && from == phases->previous);
        total->entries += homes[from] != total ? entries : 0;
    }
    total->entries += index == PHASE_SETUP;
    total->peak_bytes = MAX(total->peak_bytes, phase->peak_bytes);
    total->duration_ns += phase->duration_ns;
    total->traffic_bytes += phase->traffic_bytes;
    total->is_measured &= !phase->is_mixed && !run->has_several_clocks;
    if (index == phases->current) {
        total->peak_bytes = MAX(total->peak_bytes, phases->peak_bytes);
        total->traffic_bytes += run_traffic_bytes(run) - phases->marked_traffic_bytes;
    }
}

static const char *note_on(const struct phase_total *total, const struct run *run,
                           const struct findings *findings) {
    if (!findings->totals.has_managed) {
        return "Phases are timed only with MEMSHIM_MODE=manage.";
    }
    if (run->has_several_clocks) {
        return "The process used several GPUs, whose clocks cannot be added up.";
    }
    if (!total->is_measured) {
        return "Some phases were too short or too many for each of them to be timed.";
    }
    return total->duration_ns == 0 ? "Some phases were not timed, since the program did not wait "
                                     "for their GPU work to finish."
                                   : NULL;
}

const struct phase_totals *phase_totals_of(const struct run *run, const struct findings *findings) {
    static struct phase_totals totals; /* too large for a signal handler's stack */
    const struct phases *phases = &run->profile->phases;
    totals.count = 0;
    totals.note = run->profile->calls.has_given_up
                      ? "The models' calls are so short that following them would have taken over "
                        "1% of the job's time, so there are no phases."
                      : NULL;
    if (totals.note != NULL || phases->last == PHASE_SETUP) {
        return &totals;
    }
    struct phase_total *homes[PHASES];
    for (size_t i = 0; i <= phases->last; i++) {
        homes[i] = total_named(&totals, name_of(run->profile, i));
    }
    for (size_t i = 0; i <= phases->last; i++) {
        add_phase(homes, run, i);
    }
    size_t kept = 0;
    for (size_t i = 0; i < totals.count; i++) {
        if (totals.list[i].entries > 0 && totals.list[i].peak_bytes > 0) {
            totals.note = totals.note ?: note_on(&totals.list[i], run, findings);
            totals.list[kept++] = totals.list[i];
        }
    }
    totals.count = kept;
    return &totals;
}
