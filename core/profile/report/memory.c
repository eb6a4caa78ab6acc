/* Writes the report's sections on what filled the memory. See sections_write_memory in
 * sections.h. */
#include "core/profile/analysis/models.h"
#include "core/profile/analysis/wording.h"
#include "core/profile/report/sections.h"

enum { METER_COLUMNS = 6 };

static void write_by_role(struct json *json, const struct findings *findings,
                          const uint64_t bytes[ROLES]) {
    for (enum role role = 0; role < ROLES; role++) {
        json_number_if(json, role_field(role).text, bytes[role], findings->roles.is_known[role]);
    }
}

static void write_snapshot(struct json *json, const char *key, const struct findings *findings,
                           const struct snapshot *snapshot) {
    json_open(json, key, '{');
    write_by_role(json, findings, findings_as_shown(findings, snapshot).bytes);
    json_close(json, '}');
}

static void write_roles(struct json *json, const struct run *run, const struct findings *findings) {
    static const char *const kinds[] = {[JOB_TRAINING] = "training", [JOB_INFERENCE] = "inference"};
    const struct profile *profile = run->profile;
    struct snapshot moved = {0};
    for (enum role role = 0; role < ROLES; role++) {
        moved.bytes[role] = profile->buffers.moved_bytes[role];
    }
    json_open(json, "roles", '{');
    json_text(json, "kind", kinds[findings->roles.kind]);
    json_text(json, "basis", profile->has_tensors ? "tensors" : "allocations");
    json_text(json, "note", findings->roles.note);
    write_by_role(json, findings, findings->roles.bytes);
    json_number_if(json, "updated_parameter_bytes", profile->roles.updated_bytes,
                   profile->roles.updates > 0 && findings->roles.is_known[ROLE_TEMPORARY]);
    json_number_if(json, "passes_per_step", profile->roles.passes_per_step,
                   profile->roles.updates > 0 && findings->roles.is_known[ROLE_TEMPORARY]);
    write_snapshot(json, "at_peak", findings, &findings->peak);
    write_snapshot(json, "moved", findings, &moved);
    json_close(json, '}');
}

static void write_line(struct json *json, const char *key, const struct source_line *line) {
    if (line->file[0] == '\0') {
        json_text(json, key, NULL);
        return;
    }
    json_open(json, key, '{');
    json_text(json, "file", line->file);
    json_number(json, "line", line->line);
    json_text(json, "function", line->function);
    json_close(json, '}');
}

/* Writes a call site, and leaves the JSON object open for the caller to add fields and close it. */
static void open_site(struct json *json, const struct site *site, const struct findings *findings,
                      name_frames *namer) {
    json_open(json, NULL, '{');
    write_line(json, "python", &site->place.line);
    write_line(json, "caller", &site->place.caller);
    json_bool(json, "in_backward", site->in_backward);
    json_text(json, "role", role_keys[findings_shown_role(findings, site->role)]);
    json_number(json, "allocations", site->births);
    const struct frame_name *names[REPORT_FRAMES];
    size_t count = namer(&site->stack, names);
    json_open(json, "stack", '[');
    for (size_t i = 0; i < count; i++) {
        json_open(json, NULL, '{');
        json_text(json, "library", names[i]->library[0] != '\0' ? names[i]->library : NULL);
        json_text(json, "symbol", names[i]->symbol[0] != '\0' ? names[i]->symbol : NULL);
        json_number(json, "offset", names[i]->offset);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void write_sites(struct json *json, const struct run *run, const struct findings *findings,
                        name_frames *namer) {
    static const char *const keys[] = {[BY_PEAK_BYTES] = "by_peak", [BY_MOVED_BYTES] = "by_moved"};
    json_open(json, "call_sites", '{');
    for (enum site_measure measure = 0; measure < COUNT(keys); measure++) {
        const struct site *top[REPORT_SITES];
        size_t count =
            sites_rank(&run->profile->sites, measure, findings->peak.tick, top, COUNT(top));
        json_open(json, keys[measure], '[');
        for (size_t i = 0; i < count; i++) {
            open_site(json, top[i], findings, namer);
            json_number(json, "peak_bytes", site_peak_bytes(top[i], findings->peak.tick));
            json_number(json, "moved_bytes", top[i]->moved_bytes);
            json_close(json, '}');
        }
        json_close(json, ']');
    }
    json_close(json, '}');
}

/* Leaves the JSON object open, for the caller to add fields and close it. */
static void open_holder(struct json *json, const char *name, struct holdings held) {
    json_open(json, NULL, '{');
    json_text(json, "name", name);
    json_number(json, "parameter_bytes", held.parameter_bytes);
    json_number(json, "gradient_bytes", held.gradient_bytes);
    json_number_if(json, "optimizer_bytes", held.optimizer_bytes, held.knows_optimizer);
    json_number_if(json, "activation_bytes", held.activation_bytes, held.knows_activations);
}

static void write_models(struct json *json, const struct model_list *list) {
    json_open(json, "models", '[');
    for (const struct model_memory *model = list->models; model < list->models + list->count;
         model++) {
        open_holder(json, model->name, model->held);
        json_number(json, "trained_bytes", model->trained_bytes);
        json_bool(json, "ran_forward", model->ran_forward);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static const char *modules_note(const struct run *run) {
    if (run->has_uncounted_modules) {
        return "A model or an optimizer was created or deleted after the modules were last read, "
               "and reading "
               "them again would have taken over 1% of the job's time. That change is left out of "
               "the modules, and the roles of its tensors are inferred from their use.";
    }
    return run->has_too_many_models ? "The job calls more than 32 modules that are not inside "
                                      "another module. Those after the first 32 are left out of "
                                      "the list of modules, and the roles of their tensors are "
                                      "inferred from their use."
                                    : NULL;
}

/* Writes the REPORT_MODULES largest module groups, the largest first. */
static void write_modules(struct json *json, const struct run *run,
                          const struct findings *findings) {
    const struct census *census = &run->profile->roles.census;
    bool is_written[MODULE_GROUPS] = {0};
    json_open(json, "modules", '[');
    for (size_t written = 0; written < REPORT_MODULES; written++) {
        size_t largest = 0;
        uint64_t most_bytes = 0;
        for (size_t i = 0; i < census->group_count; i++) {
            uint64_t bytes = holdings_bytes(models_group(run, findings, i));
            if (!is_written[i] && bytes > most_bytes) {
                most_bytes = bytes;
                largest = i;
            }
        }
        if (most_bytes > 0) {
            is_written[largest] = true;
            open_holder(json, census_group_name(census, largest).text,
                        models_group(run, findings, largest));
            json_close(json, '}');
        }
    }
    json_close(json, ']');
}

static void write_names(struct json *json, const struct run *run, const struct findings *findings) {
    json_open(json, "named_buffers", '[');
    for (size_t i = 0; i < run->profile->name_count; i++) {
        struct named_buffer named = profile_named(run->profile, i);
        json_open(json, NULL, '{');
        json_text(json, "name", named.name);
        json_text(json, "role", role_keys[findings_shown_role(findings, named.role)]);
        json_number(json, "bytes", named.size_bytes);
        json_number(json, "moved_bytes", named.moved_bytes);
        json_close(json, '}');
    }
    json_close(json, ']');
}

static void write_shortage(struct json *json, const struct run *run,
                           const struct findings *findings, name_frames *namer) {
    static const char *const budgets[] = {[SPENT_HOST_LIMIT] = "host_limit",
                                          [SPENT_HOST_MEMORY] = "host_memory",
                                          [SPENT_DEVICE] = "device",
                                          [SPENT_BY_RANKS] = "host_limit"};
    const struct shortage *shortage = &run->shortage;
    if (run->out_of_memory_errors == 0) {
        json_text(json, "out_of_memory", NULL);
        return;
    }
    json_open(json, "out_of_memory", '{');
    json_text(json, "budget", budgets[shortage->spent]);
    json_text(json, "explanation", wording_shortage(run).text);
    json_number(json, "asked_bytes", shortage->asked_bytes);
    json_bool(json, "survived", shortage->was_survived);
    write_snapshot(json, "held", findings, &run->profile->buffers.moments[MOMENT_OUT_OF_MEMORY]);
    json_open(json, "holders", '[');
    for (size_t i = 0; i < shortage->holder_count; i++) {
        open_site(json, shortage->holders[i], findings, namer);
        json_number(json, "held_bytes", shortage->held_bytes[i]);
        json_close(json, '}');
    }
    json_close(json, ']');
    json_close(json, '}');
}

static void write_step_ends(struct json *json, const struct step_times *times) {
    json_open(json, "step_ends", '[');
    for (const struct step_mark *mark = NULL;
         times->has_origin && (mark = step_times_after(times, mark)) != NULL;) {
        uint64_t row[] = {mark->steps, mark->launch, saturating_sub(mark->at_ns, times->origin_ns)};
        json_row(json, row, COUNT(row));
    }
    json_close(json, ']');
}

static void write_timeline(struct json *json, const struct run *run,
                           const struct findings *findings) {
    static const char *const meter_keys[METER_COLUMNS] = {"device",  "host",       "to_device",
                                                          "to_host", "stalled_ns", "pinned"};
    const struct series *series = &run->profile->buffers.series;
    json_open(json, "timeline", '{');
    json_open(json, "columns", '[');
    json_text(json, NULL, "launch");
    for (size_t i = 0; i < ROLES + METER_COLUMNS; i++) {
        json_text(json, NULL, i < ROLES ? role_keys[i] : meter_keys[i - ROLES]);
    }
    json_close(json, ']');
    json_open(json, "samples", '[');
    for (size_t i = 0; i <= series->count; i++) {
        struct snapshot shown = findings_as_shown(findings, &series->samples[i].fullest);
        struct meters meters = i < series->count ? series->samples[i].meters : run_meters(run);
        uint64_t row[1 + ROLES + METER_COLUMNS] = {shown.launch,
                                                   [1 + ROLES] = meters.live_bytes[TIER_DEVICE],
                                                   meters.live_bytes[TIER_HOST],
                                                   meters.moved_bytes[TIER_DEVICE],
                                                   meters.moved_bytes[TIER_HOST],
                                                   meters.stalled_ns,
                                                   meters.pinned_bytes};
        for (enum role role = 0; role < ROLES; role++) {
            row[1 + role] = shown.bytes[role];
        }
        json_row(json, row, COUNT(row));
    }
    json_close(json, ']');
    write_step_ends(json, &run->step_times);
    json_close(json, '}');
}

void sections_write_memory(struct json *json, const struct run *run,
                           const struct findings *findings, name_frames *namer) {
    write_roles(json, run, findings);
    write_shortage(json, run, findings, namer);
    write_models(json, models_of(run, findings));
    write_modules(json, run, findings);
    json_text(json, "modules_note", modules_note(run));
    write_sites(json, run, findings, namer);
    write_names(json, run, findings);
    write_timeline(json, run, findings);
}
