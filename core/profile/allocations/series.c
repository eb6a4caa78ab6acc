#include "core/profile/allocations/series.h"

#include <stdio.h>

const char *const role_keys[ROLES] = {"parameter",  "gradient",  "optimizer",
                                      "activation", "temporary", "other",
                                      "idle_cache", "unmanaged", "unclassified"};
const char *const role_words[ROLES] = {"parameters",  "gradients",   "optimizer state",
                                       "activations", "temporaries", "other buffers",
                                       "idle cache",  "unmanaged",   "unclassified"};

struct role_field role_field(enum role role) {
    struct role_field field;
    snprintf(field.text, sizeof field.text, "%s_bytes", role_keys[role]);
    return field;
}

void snapshot_correct(struct snapshot *snapshot, const struct correction *correction) {
    if (correction->born_tick <= snapshot->tick && snapshot->tick < correction->died_tick) {
        snapshot->bytes[correction->from] -= correction->size_bytes;
        snapshot->bytes[correction->to] += correction->size_bytes;
    }
}

static struct sample merge(struct sample earlier, struct sample later) {
    if (earlier.fullest.buffer_bytes > later.fullest.buffer_bytes) {
        later.fullest = earlier.fullest;
    }
    for (enum tier tier = 0; tier < TIERS; tier++) {
        later.meters.live_bytes[tier] =
            MAX(later.meters.live_bytes[tier], earlier.meters.live_bytes[tier]);
    }
    return later;
}

void series_close(struct series *series, struct meters meters, const struct snapshot *now) {
    series->samples[series->count++].meters = meters;
    if (series->count == SERIES_SAMPLES) {
        series->count /= 2;
        series->doublings++;
        for (size_t i = 0; i < series->count; i++) {
            series->samples[i] = merge(series->samples[2 * i], series->samples[2 * i + 1]);
        }
    }
    series->closes_at = now->launch + (UINT64_C(1) << series->doublings);
    *series_open(series) = *now;
}

void series_correct(struct series *series, const struct correction *correction) {
    for (size_t i = series->count + 1;
         i > 0 && series->samples[i - 1].fullest.tick >= correction->born_tick; i--) {
        snapshot_correct(&series->samples[i - 1].fullest, correction);
    }
}
