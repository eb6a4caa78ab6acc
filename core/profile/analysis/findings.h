/* What the run's records add up to. docs/report.md gives the method of each figure. */
#ifndef MEMSHIM_CORE_PROFILE_ANALYSIS_FINDINGS_H
#define MEMSHIM_CORE_PROFILE_ANALYSIS_FINDINGS_H

#include "core/profile/accounting/layers.h"
#include "core/profile/accounting/zero.h"
#include "core/profile/analysis/run.h"

enum job_kind { JOB_UNKNOWN, JOB_TRAINING, JOB_INFERENCE };

struct role_findings {
    enum job_kind kind;
    const char *note;      /* what is missing or coarser, or NULL */
    bool is_known[ROLES];  /* if not, its bytes are unclassified */
    uint64_t bytes[ROLES]; /* each role at its own height */
};

struct sharding {
    int observed_stage;
    struct model_state whole; /* as if nothing were sharded */
    int fitting_stage;        /* at the real world size; -1 if none fits */
    uint64_t fitting_gpus;    /* the fewest on which a stage fits; 0 if no number does */
    int stage_on_fitting_gpus;
};

struct layer_findings {
    const struct layer_list *list;
    size_t part_count;
    size_t part_starts[MODEL_LAYERS + 1];
    uint64_t bytes[MODEL_LAYERS];           /* each layer's state and activations */
    uint64_t segments;                      /* to checkpoint in; 0 if that would save nothing */
    uint64_t activation_bytes, input_bytes; /* of all the layers */
};

enum bottleneck { BOUND_BY_NOTHING, BOUND_BY_LINK, BOUND_BY_BURSTS, BOUND_BY_NO_OVERLAP };

/* As in the report. The first is NULL. */
extern const char *const bottleneck_keys[];

struct offload_cost {
    const char *why_unknown; /* why the cost of in-place use is unknown, or NULL */
    bool is_timed;           /* the cost is known, and copies have been timed */
    double link_bytes_per_ns;
    double stalled_ns, in_place_ns;
    double lost_share, link_share; /* of the time from the first move to the last */
    /* From here on all is of a steady step, or of a mean one if those are not known. */
    bool is_steady;
    double step_lost_share, step_link_share, step_lost_ns;
    enum bottleneck bottleneck;
    uint64_t traffic_bytes; /* a step, moved or used in place; 0 if the steps are not known */
};

struct findings {
    struct pager_statistics totals;
    struct snapshot peak;
    uint64_t steps;
    uint64_t optimizer_steps; /* 0 if they are not known */
    uint32_t launches_per_step;
    struct steady_step steady;
    const char *steps_note; /* why one of those is not known, or NULL */
    uint64_t need_bytes;    /* the peak, without the idle cache */
    uint64_t floor_bytes;   /* what it would need with no activations */
    double batch_scale; /* the most that the batch may be multiplied by to fit; 0 if none does */
    struct role_findings roles;
    struct sharding sharding;
    struct layer_findings layers;
    struct offload_cost cost;
};

/* It allocates nothing, so it may run in a signal handler. The result is good until the next call.
 */
const struct findings *findings_of(const struct run *run);

/* Only the totals, the roles, the steady step and the cost, which are quick to find. */
const struct findings *findings_in_brief(const struct run *run);

/* Its last two parts. */
void findings_add_sharding(struct findings *findings, const struct run *run);
void findings_add_cost(struct findings *findings, const struct run *run);

/* As a share of the speed on a card that is large enough; 0 if it is not known. */
double findings_steady_speed(const struct findings *findings);
/* The same for the whole run, from its first launch on. */
double findings_run_speed(const struct findings *findings);

/* The role under which a buffer's bytes are shown, and a snapshot in those terms. */
enum role findings_shown_role(const struct findings *findings, enum role role);
struct snapshot findings_as_shown(const struct findings *findings, const struct snapshot *snapshot);

/* The peak on one of `ranks` GPUs at a ZeRO stage, each with this run's batch. */
uint64_t findings_need_when_sharded(const struct findings *findings, const struct run *run,
                                    uint64_t ranks, int stage);
/* What must cross the link in a step, were the job's peak and the limit these. */
uint64_t findings_least_traffic(const struct findings *findings, const struct run *run,
                                uint64_t need_bytes, uint64_t limit_bytes);
/* The same, scaled by how far this run was above its own least. False if it moved nothing. */
bool findings_expected_traffic(const struct findings *findings, const struct run *run,
                               uint64_t need_bytes, uint64_t limit_bytes, uint64_t *bytes);

#endif
