/* The findings: the figures that are derived from a run's raw records (run.h), such as memory by
 * role, the steady step (step_times.h) and the cost of offload. The report, the advice, the summary
 * on stderr and `memshim top` all read the findings, so they agree with each other.
 * docs/accounting.md gives the method behind each figure. */
#ifndef MEMSHIM_CORE_PROFILE_ANALYSIS_FINDINGS_H
#define MEMSHIM_CORE_PROFILE_ANALYSIS_FINDINGS_H

#include "core/profile/accounting/layers.h"
#include "core/profile/accounting/zero.h"
#include "core/profile/analysis/run.h"

enum job_kind { JOB_UNKNOWN, JOB_TRAINING, JOB_INFERENCE };

struct role_findings {
    enum job_kind kind;
    const char *note;     /* a sentence on what is missing or less exact, or NULL */
    bool is_known[ROLES]; /* the bytes of a role that is not known are shown as unclassified */
    /* Each role's size at the instant that best represents it, so the sum may exceed the peak. */
    uint64_t bytes[ROLES];
};

/* The ZeRO stage that the run used, and the stages at which it would fit without offload. */
struct sharding {
    int observed_stage;
    struct model_state whole; /* the state's size if nothing were sharded */
    int fitting_stage;        /* the lowest stage that fits at the run's world size, or -1 */
    /* The fewest GPUs on which some stage fits, or 0 if no number is enough. */
    uint64_t fitting_gpus;
    int stage_on_fitting_gpus;
};

struct layer_findings {
    const struct layer_list *list;
    size_t part_count; /* the number of devices over which the layers would be split */
    size_t part_starts[MODEL_LAYERS + 1]; /* each part's first layer, and then the layer count */
    uint64_t bytes[MODEL_LAYERS];         /* each layer's state and activations */
    /* The best number of checkpointed segments; 0 if checkpointing saves nothing. */
    uint64_t segments;
    uint64_t activation_bytes, input_bytes; /* sums over all the layers */
};

/* Why offload slows the job. LINK: PCIe is saturated. BURSTS: PCIe has spare time overall, but not
 * near the peak. NO_OVERLAP: most of the loss is stalls before unbounded work. NOTHING: little time
 * is lost. */
enum bottleneck { BOUND_BY_NOTHING, BOUND_BY_LINK, BOUND_BY_BURSTS, BOUND_BY_NO_OVERLAP };

/* Each bottleneck's name in the report. BOUND_BY_NOTHING has NULL. */
extern const char *const bottleneck_keys[];

struct offload_cost {
    const char *why_unknown;        /* why the cost of in-place use is unknown, or NULL */
    bool is_timed;                  /* the cost is known, and copies have been timed */
    double link_bytes_per_ns;       /* the measured rate of copies over PCIe */
    double stalled_ns, in_place_ns; /* the whole run's time lost to stalls and to in-place use */
    /* The shares of the time from the first move to the last that were lost, and in which PCIe was
     * busy. */
    double lost_share, link_share;
    /* The remaining fields describe a steady step if `is_steady`, and otherwise a mean step. */
    bool is_steady;
    double step_lost_share, step_link_share, step_lost_ns;
    enum bottleneck bottleneck;
    /* Bytes moved or used in place per step; 0 if the steps are not known. */
    uint64_t traffic_bytes;
};

struct findings {
    struct pager_statistics totals;
    struct snapshot peak;
    uint64_t steps;
    uint64_t optimizer_steps; /* 0 if the number is not known */
    uint32_t launches_per_step;
    struct steady_step steady;
    /* Why the optimizer's steps or the steady step are not known, or NULL. */
    const char *steps_note;
    uint64_t need_bytes;  /* the job's *need*: its peak without the allocator's unused cache */
    uint64_t floor_bytes; /* the part of the need that does not grow with the batch */
    /* An estimate of the largest factor on the batch size with which the need stays within 90% of
     * the limit. It is 0 if no batch fits, or if the factor is not known. */
    double batch_scale;
    struct role_findings roles;
    struct sharding sharding;
    struct layer_findings layers;
    struct offload_cost cost;
};

/* Returns the run's findings. The result is valid until the next call of this function or of
 * findings_in_brief. Nothing is allocated, so this function may run in a signal handler. */
const struct findings *findings_of(const struct run *run);

/* Like findings_of, but fills in only the totals, the peak, the need, the roles, the steady step
 * and the cost, which are quick to compute. Steps are not counted, so the cost's `step_lost_ns` and
 * `traffic_bytes` are 0 without a steady step. */
const struct findings *findings_in_brief(const struct run *run);

/* The last two stages of findings_of, which fill in `sharding` and `cost`. */
void findings_add_sharding(struct findings *findings, const struct run *run);
void findings_add_cost(struct findings *findings, const struct run *run);

/* Returns a steady step's speed as a share of the speed on a card that is large enough, or 0 if the
 * speed is not known. */
double findings_steady_speed(const struct findings *findings);
/* Returns the same share for the whole run, from its first launch on. */
double findings_run_speed(const struct findings *findings);

/* Returns the role under which `role` is shown. An unknown role is shown as unclassified, and in
 * inference temporaries are shown as activations. */
enum role findings_shown_role(const struct findings *findings, enum role role);
/* Returns the snapshot with its bytes regrouped by findings_shown_role. */
struct snapshot findings_as_shown(const struct findings *findings, const struct snapshot *snapshot);

/* Returns the need of one of `ranks` GPUs at a ZeRO stage, if each GPU has this run's batch. */
uint64_t findings_need_when_sharded(const struct findings *findings, const struct run *run,
                                    uint64_t ranks, int stage);
/* Returns the fewest bytes that must cross PCIe in a step, for the given need and device limit. */
uint64_t findings_least_traffic(const struct findings *findings, const struct run *run,
                                uint64_t need_bytes, uint64_t limit_bytes);
/* Sets `bytes` to the least traffic for the given need and limit, multiplied by the ratio of this
 * run's measured traffic to its own least traffic. Returns false if either of this run's figures is
 * zero. */
bool findings_expected_traffic(const struct findings *findings, const struct run *run,
                               uint64_t need_bytes, uint64_t limit_bytes, uint64_t *bytes);

#endif
