/* Memory by role, both at single instants (*snapshots*) and over the whole run (a *series* with a
 * bounded number of samples). The profile records them, and the report's timeline shows them.
 *
 * A buffer's *role* says what the buffer is for, and often becomes known only later. So each
 * snapshot records its *tick*, which is the number of allocations and frees before it. The tick
 * says exactly which buffers the snapshot includes, so the snapshot can be corrected afterwards. */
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
    /* No buffer has the next two roles. They count what is allocated beyond the buffers: the unused
     * cache of the framework's allocator, and memory outside that allocator. */
    ROLE_IDLE_CACHE,
    ROLE_UNMANAGED,
    /* Used only for display, in place of the roles that could not be inferred. */
    ROLE_UNCLASSIFIED,
    ROLES,
};

/* Each role's name as it appears in the report's field names, and as it appears in a sentence. */
extern const char *const role_keys[ROLES];
extern const char *const role_words[ROLES];

struct role_field {
    char text[32];
};

/* Returns the role's field name, such as "parameter_bytes". Use the result as
 * `role_field(role).text` within one expression. */
struct role_field role_field(enum role role);

struct snapshot {
    uint64_t tick;         /* 0 if the snapshot was never taken */
    uint64_t launch;       /* the number of launches before the snapshot */
    uint64_t buffer_bytes; /* the total size of the live buffers */
    uint64_t bytes[ROLES];
};

/* A change of role for `size_bytes` of a buffer that lived between two ticks. */
struct correction {
    uint64_t born_tick, died_tick, size_bytes;
    enum role from, to;
};

/* The pager's counters at one instant. */
struct meters {
    uint64_t live_bytes[TIERS];  /* the live pages on the device and on the host */
    uint64_t moved_bytes[TIERS]; /* the running total of bytes copied to each tier */
    /* The running total of stalls, and the host memory pinned now. */
    uint64_t stalled_ns, pinned_bytes;
};

/* The fullest instant in a range of launches, and the meters at the end of that range. When two
 * samples merge, the meters' `live_bytes` keep the larger of the two values. */
struct sample {
    struct snapshot fullest;
    struct meters meters;
};

enum { SERIES_SAMPLES = 512 };

/* When the array is full, neighbouring samples merge and each later sample covers twice as many
 * launches. Start with {0}. */
struct series {
    unsigned doublings; /* a sample covers 2^doublings launches */
    uint64_t closes_at; /* the launch that ends the open sample, which is samples[count] */
    size_t count;
    struct sample samples[SERIES_SAMPLES];
};

/* Applies the correction if the buffer was alive when the snapshot was taken. */
void snapshot_correct(struct snapshot *snapshot, const struct correction *correction);

/* Returns the snapshot of the sample that is still open. */
static inline struct snapshot *series_open(struct series *series) {
    return &series->samples[series->count].fullest;
}

/* Closes the open sample with `meters`, and opens the next sample with the snapshot `now`. */
void series_close(struct series *series, struct meters meters, const struct snapshot *now);
/* Applies the correction to every sample that was taken while the buffer was alive. */
void series_correct(struct series *series, const struct correction *correction);

#endif
