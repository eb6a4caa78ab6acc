#include "core/profile/report/report.h"
#include "core/profile/analysis/phase_totals.h"
#include "core/profile/report/sections.h"

static void write_choice(struct json *json, const char *key, const struct run *run,
                         const char *option) {
    char name[32];
    options_choice_name(run->options, option, name, sizeof name);
    json_text(json, key, name);
}

static void write_config(struct json *json, const struct run *run,
                         const struct pager_statistics *totals) {
    json_open(json, "config", '{');
    write_choice(json, "mode", run, "MODE");
    json_text(json, "observe_reason", run->observe_reason);
    write_choice(json, "policy", run, "POLICY");
    write_choice(json, "tensors", run, "TENSORS");
    write_choice(json, "clean_pages", run, "CLEAN_PAGES");
    write_choice(json, "overlap", run, "OVERLAP");
    write_choice(json, "advertise", run, "ADVERTISE");
    json_number_if(json, "device_limit_bytes", totals->busiest.limit_bytes, totals->has_managed);
    json_number_if(json, "host_limit_bytes", totals->host.limit_bytes, totals->has_managed);
    json_number_if(json, "page_size_bytes", totals->busiest.page_bytes, totals->has_managed);
    json_number(json, "deadline_ms", run->options->deadline_ms);
    json_text(json, "card", run->card[0] != '\0' ? run->card : NULL);
    json_number(json, "driver_version", (uint64_t)run->driver_version);
    json_number_if(json, "architecture", (uint64_t)run->architecture, run->architecture > 0);
    json_number(json, "pid", (uint64_t)run->pid);
    json_number(json, "rank", (uint64_t)run->rank);
    json_number(json, "world_size", (uint64_t)run->world_size);
    json_number_if(json, "planning_limit_bytes", run->limit_bytes, run->limit_bytes > 0);
    json_close(json, '}');
}

static void write_stats(struct json *json, const struct run *run,
                        const struct pager_statistics *totals) {
    json_open(json, "stats", '{');
    json_number(json, "peak_allocated_bytes", run->allocated.peak_bytes);
    json_number_if(json, "peak_tensor_bytes", run->tensors.peak_bytes, run->tensors.peak_bytes > 0);
    json_number(json, "peak_device_bytes", totals->peak_device_bytes);
    json_number(json, "peak_host_bytes", totals->host.peak_bytes);
    json_number_if(json, "least_host_bytes", MIN(totals->least_host_bytes, totals->host.peak_bytes),
                   totals->has_managed);
    json_number(json, "peak_unmanaged_bytes", run->unmanaged.peak_bytes);
    json_number(json, "bytes_to_host", totals->moved_bytes[TIER_HOST]);
    json_number(json, "bytes_to_device", totals->moved_bytes[TIER_DEVICE]);
    json_number(json, "bytes_not_copied", totals->skipped_bytes);
    json_number(json, "bytes_evicted_clean", totals->clean_bytes);
    json_number(json, "peak_clean_copy_bytes", totals->peak_copy_bytes);
    json_number(json, "bytes_digested", totals->digested_bytes);
    json_number_if(json, "bytes_used_in_place", totals->in_place_bytes,
                   totals->pressured_launches > 0 || totals->host.peak_bytes == 0);
    json_number(json, "remaps", totals->remaps);
    json_number(json, "failed_remaps", totals->failed_remaps);
    json_number(json, "moves_given_up", totals->given_up);
    json_number(json, "deadlines_passed", totals->deadlines_passed);
    json_number(json, "out_of_memory_errors", run->out_of_memory_errors);
    json_close(json, '}');
}

static void write_cache(struct json *json, const struct pager_statistics *totals) {
    if (!totals->has_managed) {
        json_text(json, "cache", NULL);
        return;
    }
    json_open(json, "cache", '{');
    json_number(json, "current_size_bytes", totals->held_bytes);
    json_number(json, "max_size_bytes", totals->limit_bytes);
    json_ratio(json, "usage", (double)totals->held_bytes, (double)totals->limit_bytes);
    json_ratio(json, "hit_rate", (double)totals->hits, (double)(totals->hits + totals->misses));
    json_ratio(json, "reuse_rate", (double)totals->allocations_reusing,
               (double)totals->allocations_made);
    json_ratio(json, "fragmentation", (double)(totals->held_bytes - totals->live_bytes),
               (double)totals->held_bytes);
    json_ratio(json, "mean_age_seconds", totals->age_seconds, (double)totals->live_allocations);
    json_number(json, "live_allocations", totals->live_allocations);
    json_close(json, '}');
}

static void write_optimizations(struct json *json, const struct trim_log *trim) {
    static const char *const triggers[] = {"usage", "fragmentation", "request"};
    json_open(json, "optimizations", '{');
    json_number(json, "count", trim->count);
    json_number(json, "released_bytes", trim->released_bytes);
    json_open(json, "latest", '[');
    for (uint64_t i = saturating_sub(trim->count, TRIM_ACTIONS); i < trim->count; i++) {
        const struct trim_action *action = &trim->actions[i % TRIM_ACTIONS];
        json_open(json, NULL, '{');
        json_number(json, "launch", action->launch);
        json_text(json, "trigger", triggers[action->trigger]);
        json_number(json, "released_device_bytes", action->released_bytes[TIER_DEVICE]);
        json_number(json, "released_host_bytes", action->released_bytes[TIER_HOST]);
        json_close(json, '}');
    }
    json_close(json, ']');
    json_close(json, '}');
}

static void write_steps(struct json *json, const struct findings *findings) {
    json_open(json, "steps", '{');
    json_number_if(json, "count", findings->steps, findings->steps > 0);
    json_number_if(json, "launches_per_step", findings->launches_per_step,
                   findings->launches_per_step > 0);
    const struct steady_step *steady = &findings->steady;
    double speed = findings_steady_speed(findings);
    json_number_if(json, "optimizer_steps", findings->optimizer_steps,
                   findings->optimizer_steps > 0);
    json_seconds(json, "steady_seconds", steady->step_ns);
    json_ratio(json, "steady_speed", speed, speed > 0);
    json_number_if(json, "warm_up_steps", steady->warm_up_steps, steady->warm_up_steps > 0);
    json_seconds(json, "warm_up_seconds", (double)steady->warm_up_ns);
    double run_speed = findings_run_speed(findings);
    json_seconds(json, "run_seconds", (double)findings->totals.run_ns);
    json_ratio(json, "run_speed", run_speed, run_speed > 0);
    json_text(json, "speed_note", findings->cost.why_unknown);
    json_text(json, "note", findings->steps_note);
    json_close(json, '}');
}

static void write_phases(struct json *json, const struct phase_totals *totals) {
    json_open(json, "phases", '[');
    for (const struct phase_total *phase = totals->list; phase < totals->list + totals->count;
         phase++) {
        json_open(json, NULL, '{');
        json_text(json, "name", phase->name);
        json_number(json, "count", phase->entries);
        json_seconds(json, "seconds", phase->is_measured ? (double)phase->duration_ns : 0);
        json_number(json, "peak_bytes", phase->peak_bytes);
        json_number_if(json, "traffic_bytes", phase->traffic_bytes, phase->is_measured);
        json_close(json, '}');
    }
    json_close(json, ']');
    json_text(json, "phases_note", totals->note);
}

static void write_overlap(struct json *json, const struct run *run,
                          const struct pager_statistics *totals) {
    json_open(json, "overlap", '{');
    json_number(json, "launches_under_pressure", totals->pressured_launches);
    json_number(json, "unbounded_launches", totals->unbounded_launches);
    json_open(json, "blocked_by", '[');
    for (size_t i = 0; i < RUN_BLOCKERS && run->blockers[i].launches > 0; i++) {
        json_open(json, NULL, '{');
        json_text(json, "kernel", run->blockers[i].name);
        json_number(json, "launches", run->blockers[i].launches);
        json_text(json, "name", run->blockers[i].shown.text);
        json_text(json, "reason", run->blockers[i].reason);
        json_open(json, "libraries", '[');
        for (size_t j = 0; j < BLOCKER_LIBRARIES && run->blockers[i].libraries[j] != NULL; j++) {
            json_text(json, NULL, run->blockers[i].libraries[j]);
        }
        json_close(json, ']');
        json_close(json, '}');
    }
    json_close(json, ']');
    json_close(json, '}');
}

static void write_collectives(struct json *json, const struct run *run,
                              const struct findings *findings) {
    static const char *const kinds[COLLECTIVE_KINDS] = {
        "all_reduce", "all_gather", "reduce_scatter", "broadcast",
        "reduce",     "all_to_all", "point_to_point"};
    if (collectives_volume_bytes(&run->collectives) == 0) {
        json_text(json, "collectives", NULL);
        return;
    }
    const struct steady_step *steady = &findings->steady;
    const struct sharding *sharding = &findings->sharding;
    json_open(json, "collectives", '{');
    json_number_if(json, "bytes_per_step", (uint64_t)steady->collective_bytes, steady->step_ns > 0);
    json_number_if(json, "formula_bytes_per_step",
                   zero_stage(sharding->whole, (uint64_t)run->world_size, sharding->observed_stage)
                       .traffic_bytes,
                   findings->roles.is_known[ROLE_PARAMETER]);
    json_seconds(json, "seconds_per_step", steady->collective_ns);
    json_open(json, "by_kind", '[');
    for (enum collective_kind kind = 0; kind < COLLECTIVE_KINDS; kind++) {
        if (run->collectives.calls[kind] > 0) {
            json_open(json, NULL, '{');
            json_text(json, "kind", kinds[kind]);
            json_number(json, "calls", run->collectives.calls[kind]);
            json_number(json, "bytes", run->collectives.bytes[kind]);
            json_close(json, '}');
        }
    }
    json_close(json, ']');
    json_close(json, '}');
}

static void write_mismatch(struct json *json, const struct explained_mismatch *mismatch) {
    static const char *const kinds[] = {"written_during_move", "came_back_changed"};
    json_open(json, "mismatch", '{');
    json_text(json, "kind", kinds[mismatch->found.kind]);
    json_number(json, "address", mismatch->found.start);
    json_number_if(json, "tensor_address", mismatch->tensor_start, mismatch->tensor_bytes > 0);
    json_number_if(json, "tensor_bytes", mismatch->tensor_bytes, mismatch->tensor_bytes > 0);
    json_open(json, "kernels", '[');
    for (size_t i = 0; i < MISMATCH_KERNELS && mismatch->names[i] != NULL; i++) {
        json_text(json, NULL, mismatch->names[i]);
    }
    json_close(json, ']');
    json_close(json, '}');
}

static void write_verification(struct json *json, const struct run *run,
                               const struct verified *verified) {
    if (run->options->verify != VERIFY_ON) {
        json_text(json, "verification", NULL);
        return;
    }
    json_open(json, "verification", '{');
    json_number(json, "bytes_checked_in_moves", verified->moved_bytes);
    json_number(json, "bytes_checked_on_return", verified->returned_bytes);
    json_number(json, "bytes_filled_with_nan", verified->poisoned_bytes);
    if (run->mismatch.found.end != 0) {
        write_mismatch(json, &run->mismatch);
    } else {
        json_text(json, "mismatch", NULL);
    }
    json_close(json, '}');
}

static void write_warnings(struct json *json, const struct run *run) {
    static const char *const ids[WARNINGS] = {"freed_tensor", "unseen_calls", "passed_through",
                                              "shared_card",  "registration", "mismatch"};
    json_open(json, "warnings", '[');
    for (enum warning warning = 0; warning < WARNINGS; warning++) {
        if (run->warnings[warning][0] != '\0') {
            json_open(json, NULL, '{');
            json_text(json, "id", ids[warning]);
            json_text(json, "text", run->warnings[warning]);
            json_close(json, '}');
        }
    }
    json_close(json, ']');
}

struct savings report_savings(const struct run *run, const struct findings *findings) {
    const uint64_t *offloaded = run->profile->buffers.offloaded;
    const struct pager_statistics *totals = &findings->totals;
    bool can_count =
        findings->roles.is_known[ROLE_TEMPORARY] || totals->moved_bytes[TIER_HOST] == 0;
    return (struct savings){
        run->checkpoints_asked > 0 ? run->checkpoints_asked
        : can_count                ? offloaded[ROLE_ACTIVATION]
                                   : UINT64_MAX,
        run->offloads_asked > 0 ? run->offloads_asked
        : can_count             ? offloaded[ROLE_PARAMETER]
                                : UINT64_MAX,
        MAX(saturating_sub(run->allocated.peak_bytes, totals->peak_device_bytes),
            run->parked_bytes)};
}

static void write_savings(struct json *json, struct savings savings) {
    json_number_if(json, "checkpoint_count", savings.checkpoints,
                   savings.checkpoints != UINT64_MAX);
    json_number_if(json, "offloaded_parameters_count", savings.offloaded_parameters,
                   savings.offloaded_parameters != UINT64_MAX);
    json_ratio(json, "total_memory_saved_mb", (double)savings.bytes, MIB);
}

void report_write_json(struct json *json, const struct run *run, name_frames *namer) {
    const struct findings *findings = findings_of(run);
    json_open(json, NULL, '{');
    json_number(json, "schema_version", REPORT_SCHEMA_VERSION);
    json_text(json, "memshim_version", MEMSHIM_VERSION);
    json_bool(json, "simulated", run->simulated_profile != NULL);
    json_bool(json, "finished", run->has_finished);
    write_warnings(json, run);
    write_config(json, run, &findings->totals);
    write_stats(json, run, &findings->totals);
    write_verification(json, run, &findings->totals.verified);
    write_savings(json, report_savings(run, findings));
    write_cache(json, &findings->totals);
    write_optimizations(json, findings->totals.trims);
    write_steps(json, findings);
    write_phases(json, phase_totals_of(run, findings));
    write_overlap(json, run, &findings->totals);
    write_collectives(json, run, findings);
    sections_write_plans(json, run, findings);
    sections_write_memory(json, run, findings, namer);
    json_close(json, '}');
}
