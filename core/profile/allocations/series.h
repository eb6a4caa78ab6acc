/* Memory by role at single instants, and over the whole run in a bounded number of samples.
 *
 * A buffer's role is often known only later. So a snapshot records its tick, the count of births
 * and deaths before it, which says exactly which buffers it holds, and it can be corrected. */
#ifndef MEMSHIM_CORE_PROFILE_ALLOCATIONS_SERIES_H
#define MEMSHIM_CORE_PROFILE_ALLOCATIONS_SERIES_H

#include "core/gpu.h"

enum role {
    ROLE_PARAMETER,
    ROLE_GRADIENT,
    ROLE_OPTIMIZER,
    ROLE_ACTIVATION,
    ROLE_TEMPORARY,
    ROLE_OTHER,
    /* No buffer has these two. They are what is allocated beyond the buffers. */
    ROLE_IDLE_CACHE,
    ROLE_UNMANAGED,
    /* Only shown, in place of the roles that could not be inferred. */
    ROLE_UNCLASSIFIED,
    ROLES,
};

/* As in the report's field names, and as in a sentence. */
extern const char *const role_keys[ROLES];
extern const char *const role_words[ROLES];

struct role_field {
    char text[32];
};

/* Such as "parameter_bytes". Use it as `role_field(role).text` within one expression. */
struct role_field role_field(enum role role);

struct snapshot {
    uint64_t tick; /* 0 if it was never taken */
    uint64_t launch;
    uint64_t buffer_bytes;
    uint64_t bytes[ROLES];
};

struct correction {
    uint64_t born_tick, died_tick, size_bytes;
    enum role from, to;
};

/* What offload has done so far. */
struct meters {
    uint64_t live_bytes[TIERS]; /* in whole pages */
    uint64_t moved_bytes[TIERS];
    uint64_t stalled_ns, pinned_bytes;
};

/* The fullest instant in a stretch of launches, and the meters at the stretch's end. */
struct sample {
    struct snapshot fullest;
    struct meters meters;
};

enum { SERIES_SAMPLES = 512 };

/* When it is full, neighbours merge and the stretches double. Start with {0}. */
struct series {
    unsigned doublings;
    uint64_t closes_at; /* the launch that ends the open sample, which is samples[count] */
    size_t count;
    struct sample samples[SERIES_SAMPLES];
};

void snapshot_correct(struct snapshot *snapshot, const struct correction *correction);

static inline struct snapshot *series_open(struct series *series) {
    return &series->samples[series->count].fullest;
}

/* The next sample opens with `now`. */
void series_close(struct series *series, struct meters meters, const struct snapshot *now);
void series_correct(struct series *series, const struct correction *correction);

#endif
