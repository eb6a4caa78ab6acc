/* struct run gathers everything that is recorded about this process's run: the options, the pager,
 * the allocation profile, and facts that the shim notes along the way. shim/profiler owns the one
 * instance. The findings, the advice, the report and the trace are all computed from it. */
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

/* A kernel or other kind of unbounded work, which keeps moves from overlapping it. */
struct blocker {
    /* The kernel's mangled name, the name of a driver function, or a description in words. */
    const char *name;
    struct short_name shown;
    /* Why the work is unbounded, worded as a verdict's reason (core/kernels/verdict.h), or NULL if
     * that is not known. PROVED_LATE_REASON means that the kernel has since been vetted. */
    const char *reason;
    /* The libraries on its launch stack, innermost first, up to a NULL. */
    const char *libraries[BLOCKER_LIBRARIES];
    uint64_t launches; /* how often it was submitted while the job did not fit */
};

/* What had run out when an allocation was refused. */
enum budget_spent {
    SPENT_HOST_LIMIT,
    SPENT_HOST_MEMORY, /* the system would pin no more, although the host limit was not reached */
    SPENT_DEVICE,      /* the card was full, and the memory could not be offloaded */
    SPENT_BY_RANKS,    /* the other ranks on the machine hold the rest of the host's allowance */
};

/* Warnings that are kept in the report too, in case stderr is lost. Each is printed only once. */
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

/* A mismatch that MEMSHIM_VERIFY=on found, with the tensor and the kernels involved. */
struct explained_mismatch {
    struct mismatch found;               /* `found.end` is 0 if there was no mismatch */
    uint64_t tensor_start, tensor_bytes; /* both 0 if no tensor or allocation is there now */
    const struct site *site;             /* the site that allocated the tensor, or NULL */
    enum role role;
    /* The distinct kernels launched after `found.since_seq`, the latest first, up to a NULL name.
     */
    const char *names[MISMATCH_KERNELS];
    struct short_name shown[MISMATCH_KERNELS];
};

/* The latest allocation that was refused. */
struct shortage {
    enum budget_spent spent;
    uint64_t asked_bytes;
    bool was_survived; /* a later allocation succeeded */
    size_t holder_count;
    /* The sites with the most live bytes at the time. */
    const struct site *holders[SHORTAGE_HOLDERS];
    uint64_t held_bytes[SHORTAGE_HOLDERS];
};

struct run {
    const struct options *options;
    const struct pager *pager;
    struct profile *profile;
    const char *simulated_profile; /* the value of SIMGPU_PROFILE, or NULL */
    const char *observe_reason;    /* why a run meant to manage only observes, or NULL */
    char card[128];
    /* `architecture` is the compute capability, such as 89; 0 if not known. */
    int driver_version, architecture;
    int pid, rank, world_size;
    /* Sums over the devices in use, in any mode: the device limits, and what they would be with
     * MEMSHIM_DEVICE_LIMIT=auto. */
    uint64_t limit_bytes, largest_limit_bytes;
    /* All that the program has allocated, the part of it that was passed through to the driver, and
     * PyTorch's tensors. Only `used_bytes` and `peak_bytes` are meaningful. */
    struct budget allocated, unmanaged, tensors;
    /* What other programs held of a card when it last ran short of memory. */
    uint64_t elsewhere_bytes;
    /* A count of the program's PyTorch modules (census.h) was due, but was skipped because it would
     * take too long. */
    bool has_uncounted_modules;
    bool has_too_many_models; /* the job calls more than CALLED_MODELS models */
    bool has_finished;        /* the program has ended by itself, and not by a signal */
    bool has_several_clocks;  /* work has run on more than one GPU */
    bool has_segments;        /* PyTorch uses expandable segments */
    bool has_jax_arena;       /* JAX asked for memory with cuMemCreate */
    char warnings[WARNINGS][WARNING_BYTES]; /* each warning's text; empty if it was not given */
    uint64_t out_of_memory_errors;
    struct shortage shortage;
    struct explained_mismatch mismatch;
    /* The most frequent first. This is a copy, which is refreshed only before a report or a sample
     * for `memshim top` is written. */
    struct blocker blockers[RUN_BLOCKERS];
    struct shapes shapes;
    struct step_times step_times;
    struct collectives collectives;
    struct compute compute;
    /* The program reports its own steps to the compute manager (compute.h), which advises a batch
     * size and a precision. */
    bool program_feeds_compute;
    /* Successful calls of the API's checkpoint and offload functions. */
    uint64_t checkpoints_asked, offloads_asked;
    uint64_t parked_bytes; /* the most live bytes on the host after one of those calls */
    /* The profile's `step_rule` and `steps_ended`, and the pager's stalled and elapsed time, at the
     * last run_end_step. */
    uint64_t fed_rule, fed_steps, fed_stalled_ns, fed_span_ns;
};

/* Returns the pager's statistics. If nothing was managed, the device's peak is the allocated
 * peak. */
struct pager_statistics run_totals(const struct run *run);
/* Returns the pager's current meters. Memory that was passed through counts as on the device. */
struct meters run_meters(const struct run *run);
/* Returns the bytes that have been moved in either direction or used in place. */
uint64_t run_traffic_bytes(const struct run *run);

/* Returns whether an allocation was refused and no later one succeeded. */
static inline bool run_died_of_shortage(const struct run *run) {
    return run->out_of_memory_errors > 0 && !run->shortage.was_survived;
}

/* Returns whether the latest refusal was due to the host limit, this rank's or the shared one. */
static inline bool run_spent_host_limit(const struct run *run) {
    return run->shortage.spent == SPENT_HOST_LIMIT || run->shortage.spent == SPENT_BY_RANKS;
}

/* Feeds the compute manager the step that has just ended, unless the program does that itself. The
 * manager is restarted first if the profile's `step_rule` has changed. Also resets the profile's
 * `step_peak_bytes`. */
void run_end_step(struct run *run);
/* Records a refused allocation, with a snapshot of memory and the sites that held the most. */
void run_note_shortage(struct run *run, enum budget_spent spent, uint64_t asked_bytes);

#endif
