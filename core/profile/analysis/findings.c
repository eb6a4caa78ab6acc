#include "core/profile/analysis/findings.h"

/* The share of the limit that a suggested batch may fill. The rest is left for the allocator's
 * unused cache. */
#define USABLE_SHARE 0.9

static uint64_t short_lived_bytes(const struct snapshot *snapshot) {
    return snapshot->bytes[ROLE_ACTIVATION] + snapshot->bytes[ROLE_TEMPORARY];
}

/* Decides the kind of job, and which roles can be known. Roles need the tensors' lifetimes. Without
 * tensor events, a caching allocator hides the lifetimes, and the sign of such an allocator is that
 * nothing is freed in a backward pass. */
static void find_kind(struct role_findings *roles, const struct profile *profile) {
    bool has_lifetimes = profile->has_tensors || profile->roles.backward_frees > 0;
    bool has_weights = profile->roles.model.weight_count > 0;
    roles->kind = profile->roles.passes > 0             ? JOB_TRAINING
                  : profile->has_tensors && has_weights ? JOB_INFERENCE
                                                        : JOB_UNKNOWN;
    for (enum role role = 0; role < ROLES; role++) {
        roles->is_known[role] = has_lifetimes && !profile->is_incomplete;
    }
    roles->is_known[ROLE_IDLE_CACHE] = profile->has_tensors;
    roles->is_known[ROLE_UNMANAGED] = roles->is_known[ROLE_UNCLASSIFIED] = true;
    if (profile->is_incomplete) {
        roles->note = "The process ran out of host memory, so some buffers were not recorded.";
    } else if (!has_lifetimes) {
        roles->note = "There were no tensor events, so only whole allocations were seen. Their "
                      "roles are not known, unless the program names them through memshim.h, and "
                      "an allocator's unused cache counts as in use.";
    } else if (!profile->has_tensors) {
        roles->note = "There were no tensor events, so each allocation is treated as one tensor, "
                      "and the size of the allocator's unused cache is not known.";
    } else if (profile->roles.passes == 0) {
        roles->note = "No backward pass ran, so there are no gradients and no optimizer state.";
    }
}

static void find_roles(struct findings *findings, const struct run *run) {
    const struct profile *profile = run->profile;
    const struct snapshot *moments = profile->buffers.moments;
    const struct snapshot *peak = &findings->peak;
    struct role_findings *roles = &findings->roles;
    const struct snapshot *last = moments[MOMENT_LAST_LAUNCH].launch == profile->buffers.now.launch
                                      ? &moments[MOMENT_LAST_LAUNCH]
                                      : &profile->buffers.now;
    const struct snapshot *settled =
        moments[MOMENT_LAST_BACKWARD].tick != 0 ? &moments[MOMENT_LAST_BACKWARD] : peak;
    find_kind(roles, profile);
    for (enum role role = 0; role < ROLES; role++) {
        roles->bytes[role] = peak->bytes[role];
        if ((profile->declared_roles >> role & 1) != 0 && !roles->is_known[role]) {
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
        /* DeepSpeed keeps the gradients in a bucket, which may be far larger than they are. */
        if (profile->roles.census.has_master_weights && !profile->roles.is_sharded) {
            uint64_t spare_bytes =
                saturating_sub(roles->bytes[ROLE_GRADIENT], profile->roles.census.trained_bytes);
            roles->bytes[ROLE_GRADIENT] -= spare_bytes;
            roles->bytes[ROLE_OTHER] += spare_bytes;
        }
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

/* Works out `floor_bytes` and `batch_scale`. The estimate adds the peak of the activations to all
 * of the model's state, although gradients mostly replace activations. It therefore errs toward a
 * smaller batch. */
static void find_batch(struct findings *findings, const struct run *run) {
    const struct roles *seen = &run->profile->roles;
    const struct snapshot *moments = run->profile->buffers.moments;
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
            ? &run->profile->roles.layers
            : &of_inference;
    of_inference.count = 0;
    if (findings->roles.kind == JOB_INFERENCE) {
        roles_find_layers(&run->profile->roles, &of_inference);
    }
    const struct roles *seen = &run->profile->roles;
    uint64_t aside_bytes = roles_go_by_census(seen) ? seen->census.bytes_aside : 0;
    double state_share =
        (double)state_bytes(&findings->roles) /
        (double)MAX(saturating_sub(findings->roles.bytes[ROLE_PARAMETER], aside_bytes), 1);
    for (size_t i = 0; i < list->count; i++) {
        const struct layer *layer = &list->layers[i];
        layers->bytes[i] = (uint64_t)(state_share * (double)layer->parameter_bytes) +
                           layer->activation_bytes +
                           (i + 1 == list->count ? list->later_activation_bytes : 0);
        layers->activation_bytes += layer->activation_bytes;
        layers->input_bytes += layer->input_bytes;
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
    uint64_t each_bytes = layers->activation_bytes / list->count;
    uint64_t input_bytes = layers->input_bytes / list->count;
    uint64_t segments = layers_best_segments(list->count, each_bytes, input_bytes);
    uint64_t kept_bytes = layers_checkpointed_bytes(list->count, segments, each_bytes, input_bytes);
    layers->segments = kept_bytes + list->count < layers->activation_bytes ? segments : 0;
}

/* A graph whose capture was not seen may contain the whole training step. The sign of that is a
 * launch of such a graph with no visible backward pass. */
static bool sees_steps(const struct profile *profile) {
    return profile->unknown_graphs == 0 || profile->unknown_graphs_at_pass > 0;
}

/* Returns whether the steps are the calls of the job's models. The latest call may not have
 * ended. */
static bool goes_by_calls(const struct profile *profile) {
    return profile->roles.passes == 0 && profile_steps_are_calls(profile);
}

/* In a PyTorch job that ends during its first step, the launches that repeat are layers and not
 * steps. A model call that autograd records is not a whole step until its backward pass has run. */
static bool has_finished_no_step(const struct run *run) {
    const struct profile *profile = run->profile;
    if (profile->steps_are_marked || profile->updates.steps > 0 || !profile->has_tensors) {
        return false;
    }
    bool learns = profile->phases.all[profile->phases.current].activity == ACTIVITY_LEARNING;
    if (goes_by_calls(profile)) {
        return profile->steps_ended == 0 &&
               (run_died_of_shortage(run) || (learns && profile->calls.count == 1));
    }
    return run_died_of_shortage(run);
}

static const char *steps_note(const struct findings *findings, const struct run *run) {
    const struct profile *profile = run->profile;
    if (has_finished_no_step(run)) {
        return "No step was seen to finish.";
    }
    if (profile->roles.passes > 0 && findings->optimizer_steps == 0) {
        return profile->unknown_graphs > 0
                   ? "The optimizer's steps cannot be seen inside CUDA graphs that were not "
                     "captured with MEMSHIM_MODE=manage. Call memshim.mark_step() after each step."
                   : "No optimizer was seen to change parameters on the GPU, so a step here is a "
                     "backward pass, unless the program calls memshim.mark_step().";
    }
    return findings->steady.step_ns > 0    ? NULL
           : !findings->totals.has_managed ? "Steps are timed only with MEMSHIM_MODE=manage."
                                           : "Fewer than three steps were timed.";
}

/* The step times are used only if they were recorded under the current definition of a step.
 * Earlier steps may since have turned out to be parts of a longer one. */
static void find_steady_step(struct findings *findings, const struct run *run) {
    const struct profile *profile = run->profile;
    findings->optimizer_steps = sees_steps(profile) ? profile->updates.steps : 0;
    if ((profile->steps_are_marked || sees_steps(profile) || profile->roles.passes == 0) &&
        run->step_times.rule == profile_step_count(profile).rule && !has_finished_no_step(run)) {
        findings->steady = step_times_steady(&run->step_times);
    }
    findings->steps_note = steps_note(findings, run);
}

/* The count from repeating launches is the fallback. Marked steps, updates, backward passes and
 * model calls are preferred, since they are exact even if the launches vary from step to step. */
static void count_steps(struct findings *findings, const struct run *run) {
    const struct profile *profile = run->profile;
    if (has_finished_no_step(run)) {
        return;
    }
    struct steps *finder =
        findings->totals.has_managed ? findings->totals.busiest.step_finder : profile->step_finder;
    if (finder != NULL) {
        steps_summarize(finder, &findings->steps, &findings->launches_per_step);
    }
    uint64_t updates = profile->updates.steps ?: profile->roles.passes - profile->captured_passes;
    if (profile->steps_are_marked) {
        findings->steps = profile->steps_ended;
    } else if (goes_by_calls(profile)) {
        findings->steps = profile->steps_ended + !run_died_of_shortage(run);
    } else if (updates > 0 && (findings->steps == 0 || sees_steps(profile))) {
        findings->steps = updates;
    }
}

static struct findings *begin_findings(const struct run *run) {
    static struct findings findings; /* too large for a signal handler's stack */
    findings = (struct findings){.totals = run_totals(run),
                                 .peak = run->profile->buffers.moments[MOMENT_PEAK]};
    findings.need_bytes = findings.peak.buffer_bytes + findings.peak.bytes[ROLE_UNMANAGED];
    find_steady_step(&findings, run);
    find_roles(&findings, run);
    return &findings;
}

const struct findings *findings_in_brief(const struct run *run) {
    struct findings *findings = begin_findings(run);
    findings_add_cost(findings, run);
    return findings;
}

const struct findings *findings_of(const struct run *run) {
    struct findings *findings = begin_findings(run);
    count_steps(findings, run);
    find_batch(findings, run);
    find_layers(findings, run);
    findings_add_sharding(findings, run);
    findings_add_cost(findings, run);
    return findings;
}
