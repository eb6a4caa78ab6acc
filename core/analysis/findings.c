#include "core/analysis/findings.h"

/* The share of the limit that a plan may fill. The rest is for the allocator's idle cache. */
#define USABLE_SHARE 0.9
#define BOUND_SHARE 0.2
#define SATURATED_SHARE 0.6

enum { MOST_GPUS = 1 << 14 };

static uint64_t short_lived_bytes(const struct snapshot *snapshot) {
    return snapshot->bytes[ROLE_ACTIVATION] + snapshot->bytes[ROLE_TEMPORARY];
}

/* An allocator that keeps its segments shows no lifetimes: nothing is freed in a backward pass. */
static void find_kind(struct role_findings *roles, const struct ledger *ledger) {
    bool has_lifetimes = ledger->has_tensors || ledger->roles.backward_frees > 0;
    bool has_weights = ledger->roles.model.weight_count > 0;
    roles->kind = ledger->roles.passes > 0             ? JOB_TRAINING
                  : ledger->has_tensors && has_weights ? JOB_INFERENCE
                                                       : JOB_UNKNOWN;
    for (enum role role = 0; role < ROLES; role++) {
        roles->is_known[role] = has_lifetimes && !ledger->is_incomplete;
    }
    roles->is_known[ROLE_IDLE_CACHE] = ledger->has_tensors;
    roles->is_known[ROLE_UNMANAGED] = roles->is_known[ROLE_UNCLASSIFIED] = true;
    if (ledger->is_incomplete) {
        roles->note = "The process ran out of host memory, so some buffers were not recorded.";
    } else if (!has_lifetimes) {
        roles->note = "There were no tensor events, so only whole allocations were seen. Their "
                      "roles are not known, unless the program names them through memshim.h, and "
                      "an allocator's idle cache counts as in use.";
    } else if (!ledger->has_tensors) {
        roles->note = "There were no tensor events, so each allocation is taken for one tensor, "
                      "and the allocator's idle cache is not known.";
    } else if (ledger->roles.passes == 0) {
        roles->note = "No backward pass ran, so there are no gradients and no optimizer state.";
    }
}

static void find_roles(struct findings *findings, const struct run *run) {
    const struct ledger *ledger = run->ledger;
    const struct snapshot *moments = ledger->buffers.moments;
    const struct snapshot *peak = &findings->peak;
    struct role_findings *roles = &findings->roles;
    const struct snapshot *last = moments[MOMENT_LAST_LAUNCH].launch == ledger->buffers.now.launch
                                      ? &moments[MOMENT_LAST_LAUNCH]
                                      : &ledger->buffers.now;
    const struct snapshot *settled =
        moments[MOMENT_LAST_BACKWARD].tick != 0 ? &moments[MOMENT_LAST_BACKWARD] : peak;
    find_kind(roles, ledger);
    for (enum role role = 0; role < ROLES; role++) {
        roles->bytes[role] = peak->bytes[role];
        if ((ledger->declared_roles >> role & 1) != 0 && !roles->is_known[role]) {
            roles->is_known[role] = true;
            roles->bytes[role] = MAX(peak->bytes[role], last->bytes[role]);
        }
    }
    if (roles->kind == JOB_TRAINING && roles->is_known[ROLE_TEMPORARY]) {
        roles->bytes[ROLE_PARAMETER] = settled->bytes[ROLE_PARAMETER];
        roles->bytes[ROLE_GRADIENT] = moments[MOMENT_MOST_GRADIENTS].bytes[ROLE_GRADIENT];
        roles->bytes[ROLE_OPTIMIZER] =
            MAX(settled->bytes[ROLE_OPTIMIZER], last->bytes[ROLE_OPTIMIZER]);
        roles->bytes[ROLE_ACTIVATION] = moments[MOMENT_FULLEST_FORWARD].bytes[ROLE_ACTIVATION];
        roles->bytes[ROLE_OTHER] = settled->bytes[ROLE_OTHER];
    } else if (roles->kind == JOB_INFERENCE) {
        roles->bytes[ROLE_ACTIVATION] = short_lived_bytes(peak);
        roles->bytes[ROLE_TEMPORARY] = 0;
    }
    roles->bytes[ROLE_UNCLASSIFIED] = findings_as_shown(findings, peak).bytes[ROLE_UNCLASSIFIED];
}

enum role findings_shown_role(const struct findings *findings, enum role role) {
    if (!findings->roles.is_known[role]) {
        return ROLE_UNCLASSIFIED;
    }
    return findings->roles.kind == JOB_INFERENCE && role == ROLE_TEMPORARY ? ROLE_ACTIVATION : role;
}

struct snapshot findings_as_shown(const struct findings *findings,
                                  const struct snapshot *snapshot) {
    struct snapshot shown = {snapshot->tick, snapshot->launch, snapshot->buffer_bytes, {0}};
    for (enum role role = 0; role < ROLES; role++) {
        shown.bytes[findings_shown_role(findings, role)] += snapshot->bytes[role];
    }
    return shown;
}

static uint64_t state_bytes(const struct role_findings *roles) {
    return roles->bytes[ROLE_PARAMETER] + roles->bytes[ROLE_GRADIENT] +
           roles->bytes[ROLE_OPTIMIZER];
}

/* It adds the highest activations to all of the state, though gradients mostly take their place,
 * and so errs toward a smaller batch. */
static void find_batch(struct findings *findings, const struct run *run) {
    const struct roles *seen = &run->ledger->roles;
    const struct snapshot *moments = run->ledger->buffers.moments;
    uint64_t lasting_bytes = state_bytes(&findings->roles) + findings->roles.bytes[ROLE_OTHER] +
                             findings->peak.bytes[ROLE_UNMANAGED];
    uint64_t update_bytes = seen->update_temporaries.most_bytes;
    uint64_t copy_bytes = seen->weight_copies.most_bytes;
    uint64_t passing_bytes = MAX(short_lived_bytes(&moments[MOMENT_FULLEST_FORWARD]),
                                 short_lived_bytes(&moments[MOMENT_FULLEST_BACKWARD]));
    passing_bytes =
        MAX(passing_bytes, saturating_sub(short_lived_bytes(&findings->peak), update_bytes));
    uint64_t usable_bytes = (uint64_t)(USABLE_SHARE * (double)run->limit_bytes);
    findings->floor_bytes =
        MIN(lasting_bytes + MAX(update_bytes, copy_bytes), findings->need_bytes);
    if (findings->roles.kind != JOB_UNKNOWN && findings->roles.is_known[ROLE_TEMPORARY] &&
        lasting_bytes + update_bytes < usable_bytes && passing_bytes > copy_bytes) {
        findings->batch_scale = (double)saturating_sub(usable_bytes, lasting_bytes + copy_bytes) /
                                (double)(passing_bytes - copy_bytes);
    }
}

static void find_layers(struct findings *findings, const struct run *run) {
    static struct layer_list of_inference;
    struct layer_findings *layers = &findings->layers;
    const struct layer_list *list = layers->list =
        findings->roles.kind == JOB_TRAINING && findings->roles.is_known[ROLE_TEMPORARY]
            ? &run->ledger->roles.layers
            : &of_inference;
    of_inference.count = 0;
    if (findings->roles.kind == JOB_INFERENCE) {
        model_find_layers(&run->ledger->roles.model, &of_inference);
    }
    double state_share = (double)state_bytes(&findings->roles) /
                         (double)MAX(findings->roles.bytes[ROLE_PARAMETER], 1);
    uint64_t saved_bytes = 0;
    uint64_t input_bytes = 0;
    for (size_t i = 0; i < list->count; i++) {
        const struct layer *layer = &list->layers[i];
        layers->bytes[i] = (uint64_t)(state_share * (double)layer->parameter_bytes) +
                           layer->activation_bytes +
                           (i + 1 == list->count ? list->later_activation_bytes : 0);
        saved_bytes += layer->activation_bytes;
        input_bytes += layer->largest_activation_bytes;
    }
    if (list->count == 0) {
        return;
    }
    layers->part_count = MIN((size_t)run->world_size, list->count);
    while (layers_partition(layers->bytes, list->count, layers->part_count, layers->part_starts) >
               run->limit_bytes &&
           run->world_size == 1 && layers->part_count < list->count) {
        layers->part_count++;
    }
    /* A layer's input is one of its saved tensors, so it is at most the largest. */
    uint64_t each_bytes = saved_bytes / list->count;
    uint64_t segments = layers_best_segments(list->count, each_bytes, input_bytes / list->count);
    layers->checkpoint_saved_bytes =
        saturating_sub(saved_bytes, layers_checkpointed_bytes(list->count, segments, each_bytes,
                                                              input_bytes / list->count));
    layers->segments = layers->checkpoint_saved_bytes > list->count ? segments : 0;
}

uint64_t findings_need_when_sharded(const struct findings *findings, const struct run *run,
                                    uint64_t ranks, int stage) {
    const struct model_state *whole = &findings->sharding.whole;
    struct zero_stage sharded = zero_stage(*whole, ranks, stage);
    const uint64_t after[] = {[ROLE_PARAMETER] = whole->parameter_bytes - sharded.parameter_saved,
                              [ROLE_GRADIENT] = whole->gradient_bytes - sharded.gradient_saved,
                              [ROLE_OPTIMIZER] = whole->optimizer_bytes - sharded.optimizer_saved};
    double most_bytes = 0;
    for (enum moment moment = 0; moment <= MOMENT_LAST_BACKWARD; moment++) {
        const struct snapshot *snapshot = &run->ledger->buffers.moments[moment];
        double bytes = (double)(snapshot->buffer_bytes + snapshot->bytes[ROLE_UNMANAGED]);
        for (enum role role = 0; role < COUNT(after); role++) {
            double before = (double)findings->roles.bytes[role];
            bytes +=
                before > 0 ? (double)snapshot->bytes[role] * ((double)after[role] / before - 1) : 0;
        }
        most_bytes = MAX(most_bytes, bytes);
    }
    return (uint64_t)most_bytes + sharded.buffer_bytes;
}

static int first_fitting_stage(const struct findings *findings, const struct run *run,
                               uint64_t ranks) {
    for (int stage = 0; stage < ZERO_STAGES; stage++) {
        if (findings_need_when_sharded(findings, run, ranks, stage) <= run->limit_bytes) {
            return stage;
        }
    }
    return -1;
}

/* Stage 1 shows in the uses: the rank has every gradient, and updates only some parameters. Later
 * stages look like a small model, so it takes the library on the call stack to tell them. */
static void find_sharding(struct findings *findings, const struct run *run) {
    struct sharding *sharding = &findings->sharding;
    const uint64_t *bytes = findings->roles.bytes;
    uint64_t ranks = (uint64_t)run->world_size;
    uint64_t updated_bytes = run->ledger->roles.updated_bytes;
    bool updates_a_share = updated_bytes > 0 && updated_bytes < bytes[ROLE_GRADIENT] / 8 * 7;
    int stage = ranks > 1 ? MAX((int)run->ledger->zero_stage, updates_a_share) : 0;
    stage += stage == 1 && !updates_a_share &&
             bytes[ROLE_GRADIENT] < bytes[ROLE_PARAMETER] / 4 * 3 &&
             bytes[ROLE_GRADIENT] < updated_bytes;
    double optimizer_factor =
        updates_a_share ? (double)bytes[ROLE_GRADIENT] / (double)updated_bytes : (double)ranks;
    uint64_t parameter_factor = stage >= 3 ? ranks : 1;
    sharding->observed_stage = stage;
    sharding->whole = (struct model_state){
        bytes[ROLE_PARAMETER] * parameter_factor, bytes[ROLE_GRADIENT] * (stage >= 2 ? ranks : 1),
        (uint64_t)((double)bytes[ROLE_OPTIMIZER] * (stage >= 1 ? optimizer_factor : 1)),
        findings->layers.list->count > 0 ? findings->layers.list->largest_bytes * parameter_factor
                                         : 0};
    sharding->fitting_stage = first_fitting_stage(findings, run, ranks);
    bool ever_fits = first_fitting_stage(findings, run, MOST_GPUS) >= 0 ||
                     first_fitting_stage(findings, run, 1) >= 0;
    for (uint64_t gpus = 1; ever_fits && sharding->fitting_gpus == 0; gpus++) {
        sharding->stage_on_fitting_gpus = first_fitting_stage(findings, run, gpus);
        sharding->fitting_gpus = sharding->stage_on_fitting_gpus >= 0 ? gpus : 0;
    }
}

/* What is over the limit at a peak goes out and comes back. Between the passes of one step the
 * optimizer's state can stay out. */
uint64_t findings_least_traffic(const struct findings *findings, const struct run *run,
                                uint64_t need_bytes, uint64_t limit_bytes) {
    uint64_t over_bytes = saturating_sub(need_bytes, limit_bytes);
    uint64_t more_passes = saturating_sub(run->ledger->roles.passes_per_step, 1);
    uint64_t again_bytes = saturating_sub(over_bytes, findings->roles.bytes[ROLE_OPTIMIZER]);
    /* Weights that are only read can be read where they are, so they cross once. */
    return findings->roles.kind == JOB_INFERENCE ? over_bytes
                                                 : 2 * (over_bytes + more_passes * again_bytes);
}

bool findings_expected_traffic(const struct findings *findings, const struct run *run,
                               uint64_t need_bytes, uint64_t limit_bytes, uint64_t *bytes) {
    uint64_t own = findings_least_traffic(findings, run, findings->need_bytes, run->limit_bytes);
    if (own == 0 || findings->cost.traffic_bytes == 0) {
        return false;
    }
    *bytes = (uint64_t)((double)findings_least_traffic(findings, run, need_bytes, limit_bytes) /
                        (double)own * (double)findings->cost.traffic_bytes);
    return true;
}

static void find_cost(struct offload_cost *cost, const struct totals *totals, uint64_t steps) {
    const struct lap_totals *laps = totals->laps;
    const uint64_t *moved = totals->moved_bytes;
    uint64_t copy_ns = laps[LAP_COPY_TO_DEVICE].duration_ns + laps[LAP_COPY_TO_HOST].duration_ns;
    cost->traffic_bytes =
        steps > 0 ? (moved[TIER_DEVICE] + moved[TIER_HOST] + totals->in_place_bytes) / steps : 0;
    cost->is_timed = copy_ns > 0 && totals->span_ns > 0;
    if (!cost->is_timed) {
        return;
    }
    cost->link_bytes_per_ns =
        (double)(laps[LAP_COPY_TO_DEVICE].bytes + laps[LAP_COPY_TO_HOST].bytes) / (double)copy_ns;
    cost->stalled_ns =
        (double)(laps[LAP_STALL].duration_ns + laps[LAP_UNBOUNDED_STALL].duration_ns);
    cost->in_place_ns = (double)totals->in_place_bytes / cost->link_bytes_per_ns;
    double copying_ns = (double)MAX(moved[TIER_DEVICE], moved[TIER_HOST]) / cost->link_bytes_per_ns;
    cost->lost_share = MIN((cost->stalled_ns + cost->in_place_ns) / (double)totals->span_ns, 1);
    cost->link_share = MIN((copying_ns + cost->in_place_ns) / (double)totals->span_ns, 1);
    double unbounded_ns = (double)laps[LAP_UNBOUNDED_STALL].duration_ns;
    cost->bottleneck = cost->lost_share < BOUND_SHARE        ? BOUND_BY_NOTHING
                       : cost->link_share >= SATURATED_SHARE ? BOUND_BY_LINK
                       : 2 * unbounded_ns > cost->stalled_ns + cost->in_place_ns
                           ? BOUND_BY_NO_OVERLAP
                           : BOUND_BY_BURSTS;
}

/* Marks and backward passes count steps exactly, whatever their launches. */
static void find_steps(struct findings *findings, const struct run *run) {
    const struct ledger *ledger = run->ledger;
    const struct cache *busiest = findings->totals.busiest;
    steps_summarize(busiest != NULL ? &busiest->history->steps : &run->ledger->steps,
                    &findings->steps, &findings->launches_per_step);
    uint64_t updates = ledger->roles.passes / MAX(ledger->roles.passes_per_step, 1);
    if (ledger->steps_are_marked) {
        findings->steps = ledger->steps_ended;
    } else if (updates > 0 && (findings->steps == 0 || ledger->graph_launches == 0)) {
        findings->steps = updates;
    }
}

const struct findings *findings_of(const struct run *run) {
    static struct findings findings; /* too large for a signal handler's stack */
    findings = (struct findings){.totals = run_totals(run),
                                 .peak = run->ledger->buffers.moments[MOMENT_PEAK]};
    findings.need_bytes = findings.peak.buffer_bytes + findings.peak.bytes[ROLE_UNMANAGED];
    find_steps(&findings, run);
    find_roles(&findings, run);
    find_batch(&findings, run);
    find_layers(&findings, run);
    find_sharding(&findings, run);
    find_cost(&findings.cost, &findings.totals, findings.steps);
    return &findings;
}
