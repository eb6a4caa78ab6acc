/* All that is known of this run, and its sums over the devices. */
#ifndef MEMSHIM_CORE_PROFILE_ANALYSIS_RUN_H
#define MEMSHIM_CORE_PROFILE_ANALYSIS_RUN_H

#include "core/kernels/names.h"
#include "core/options/options.h"
#include "core/pager/pager.h"
#include "core/profile/allocations/profile.h"
#include "core/profile/analysis/collectives.h"
#include "core/profile/analysis/compute.h"
#include "core/profile/analysis/shapes.h"
#include "core/profile/analysis/step_times.h"

enum { RUN_BLOCKERS = 20, BLOCKER_LIBRARIES = 4, SHORTAGE_HOLDERS = 5, WARNING_BYTES = 768 };

/* A kind of unbounded work, and how often it was submitted under pressure. */
struct blocker {
    const char *name;
    struct short_name shown;
    const char *reason;                       /* NULL unless its code was read */
    const char *libraries[BLOCKER_LIBRARIES]; /* that launched it, the innermost first; or NULL */
    uint64_t launches;
};

enum budget_spent {
    SPENT_HOST_LIMIT,
    SPENT_HOST_MEMORY, /* the driver would pin no more, below the limit */
    SPENT_DEVICE,      /* by memory that may not be offloaded */
    SPENT_BY_RANKS,    /* the other ranks on the machine hold the rest of the host's allowance */
};

/* What a user must know of even if stderr is lost. Each is said once. */
enum warning {
    WARNING_FREED_TENSOR,
    WARNING_UNSEEN_CALLS,
    WARNING_PASSED_THROUGH,
    WARNING_SHARED_CARD,
    WARNING_REGISTRATION,
    WARNING_MISMATCH,
    WARNINGS,
};

enum { MISMATCH_KERNELS = 8 };

/* What MEMSHIM_VERIFY=on found, in the program's terms. */
struct explained_mismatch {
    struct mismatch found;               /* its `end` is 0 if there was none */
    uint64_t tensor_start, tensor_bytes; /* both 0 if no tensor or allocation is there now */
    const struct site *site;             /* that allocated the tensor, or NULL */
    enum role role;
    /* The kernels that ran meanwhile, the latest first, up to a NULL name. */
    const char *names[MISMATCH_KERNELS];
    struct short_name shown[MISMATCH_KERNELS];
};

/* The latest allocation that was refused. */
struct shortage {
    enum budget_spent spent;
    uint64_t asked_bytes;
    bool was_survived; /* something was allocated after it */
    size_t holder_count;
    const struct site *holders[SHORTAGE_HOLDERS];
    uint64_t held_bytes[SHORTAGE_HOLDERS];
};

struct run {
    const struct options *options;
    const struct pager *pager;
    struct profile *profile;
    const char *simulated_profile; /* NULL on a real driver */
    const char *observe_reason;    /* why a run meant to manage only observes, or NULL */
    char card[128];
    int driver_version, architecture; /* the latter such as 89; 0 if not known */
    int pid, rank, world_size;
    /* Sums over the devices in use, in any mode: the limits, and what auto would make them. */
    uint64_t limit_bytes, largest_limit_bytes;
    struct budget allocated, unmanaged, tensors; /* only their use and peak count */
    uint64_t elsewhere_bytes;   /* of a card, that other programs held when it was last short */
    bool has_uncounted_modules; /* a census was due, and there was no time for it */
    bool has_too_many_models;
    bool has_finished;       /* the program has ended by itself, and not by a signal */
    bool has_several_clocks; /* work has run on more than one GPU */
    bool has_segments;       /* PyTorch's expandable ones */
    bool has_jax_arena;      /* JAX asked for memory with cuMemCreate */
    char warnings[WARNINGS][WARNING_BYTES];
    uint64_t out_of_memory_errors;
    struct shortage shortage;
    struct explained_mismatch mismatch;
    struct blocker blockers[RUN_BLOCKERS]; /* the most frequent first */
    struct shapes shapes;
    struct step_times step_times;
    struct collectives collectives;
    struct compute compute;
    bool program_feeds_compute;
    uint64_t checkpoints_asked, offloads_asked;
    uint64_t parked_bytes; /* the most on the host after one of those calls */
    /* At the end of the step that the compute manager was last fed: */
    uint64_t fed_rule, fed_steps, fed_stalled_ns, fed_span_ns;
};

struct pager_statistics run_totals(const struct run *run);
struct meters run_meters(const struct run *run);
/* The bytes that have been moved either way or used in place. */
uint64_t run_traffic_bytes(const struct run *run);

static inline bool run_died_of_shortage(const struct run *run) {
    return run->out_of_memory_errors > 0 && !run->shortage.was_survived;
}

static inline bool run_spent_host_limit(const struct run *run) {
    return run->shortage.spent == SPENT_HOST_LIMIT || run->shortage.spent == SPENT_BY_RANKS;
}

/* Feeds the compute manager the step that has just ended, unless the program does that itself. */
void run_end_step(struct run *run);
void run_note_shortage(struct run *run, enum budget_spent spent, uint64_t asked_bytes);

#endif
