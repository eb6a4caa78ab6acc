/* Prints reports as text for a terminal of 100 columns. A section is omitted if the report lacks
 * its data. */
#include "core/profile/allocations/series.h"
#include "tools/memshim/report/views.h"

#include <stdio.h>
#include <string.h>

enum { COLUMNS = 100, BAR_COLUMNS = 30, SITES_SHOWN = 8 };

#define SIZE(object, path) cell_size(reader_number(object, path)).text
#define WHOLE(object, path) cell_count(reader_number(object, path)).text
#define TEXT(object, path) reader_text(object, path).text

/* Prints indented text, wrapped at spaces. A word that is too long for a line is not broken, so
 * that the user can copy a command from the output. */
static void print_wrapped(int indent, const char *text) {
    while (*text != '\0') {
        size_t length = strcspn(text, " ");
        while (text[length] != '\0' &&
               length + 1 + strcspn(text + length + 1, " ") <= (size_t)(COLUMNS - indent)) {
            length += 1 + strcspn(text + length + 1, " ");
        }
        printf("%*s%.*s\n", indent, "", (int)length, text);
        text += length + strspn(text + length, " ");
    }
}

static void print_ranks(const json_t *reports) {
    static const char *const columns[][2] = {
        {"peak", "stats.peak_allocated_bytes"}, {"on device", "stats.peak_device_bytes"},
        {"on host", "stats.peak_host_bytes"},   {"parameters", "roles.parameter_bytes"},
        {"gradients", "roles.gradient_bytes"},  {"optimizer", "roles.optimizer_bytes"},
        {"moved out", "stats.bytes_to_host"}};
    double sums[COUNT(columns)] = {0};
    printf("%-5s", "rank");
    for (size_t column = 0; column < COUNT(columns); column++) {
        printf("%11s", columns[column][0]);
    }
    puts("  file");
    size_t i = 0;
    const json_t *report = NULL;
    json_array_foreach(reports, i, report) {
        printf("%-5s", WHOLE(report, "config.rank"));
        for (size_t column = 0; column < COUNT(columns); column++) {
            double bytes = reader_number(report, columns[column][1]);
            sums[column] = bytes < 0 || sums[column] < 0 ? -1 : sums[column] + bytes;
            printf("%11s", cell_size(bytes).text);
        }
        printf("  %s%s%s\n", basename(TEXT(report, "file")),
               reader_is_unfinished(report) ? " (unfinished)" : "",
               json_is_true(reader_at(report, "simulated")) ? " (simulated)" : "");
    }
    printf("%-5s", "all");
    for (size_t column = 0; column < COUNT(columns); column++) {
        printf("%11s", cell_size(sums[column]).text);
    }
    putchar('\n');
}

static void print_rank_speeds(const json_t *reports) {
    printf("\n%-5s%13s%8s%16s%18s%16s\n", "rank", "steady step", "speed", "in collectives",
           "bytes per step", "ZeRO's formula");
    size_t i = 0;
    const json_t *report = NULL;
    json_array_foreach(reports, i, report) {
        printf("%-5s%13s%8s%16s%18s%16s\n", WHOLE(report, "config.rank"),
               cell_seconds(reader_number(report, "steps.steady_seconds")).text,
               cell_percent(reader_number(report, "steps.steady_speed")).text,
               cell_seconds(reader_number(report, "collectives.seconds_per_step")).text,
               SIZE(report, "collectives.bytes_per_step"),
               SIZE(report, "collectives.formula_bytes_per_step"));
    }
    json_array_foreach(reports, i, report) {
        print_wrapped(0, TEXT(report, "waited_for"));
    }
}

static void print_steps(const json_t *steps) {
    bool by_optimizer = reader_number(steps, "optimizer_steps") > 0 &&
                        reader_number(steps, "optimizer_steps") == reader_number(steps, "count");
    printf("\n  steady step     %10s    speed       %10s of that on a large card\n",
           cell_seconds(reader_number(steps, "steady_seconds")).text,
           cell_percent(reader_number(steps, "steady_speed")).text);
    printf("  %-15s %10s    warm-up     %10s", by_optimizer ? "optimizer steps" : "steps",
           WHOLE(steps, "count"), cell_seconds(reader_number(steps, "warm_up_seconds")).text);
    if (reader_number(steps, "warm_up_steps") > 0) {
        printf(" to step %s, loading and pinning included", WHOLE(steps, "warm_up_steps"));
    }
    putchar('\n');
    if (reader_number(steps, "run_seconds") >= 0) {
        printf("  whole run       %10s    speed       %10s\n",
               cell_seconds(reader_number(steps, "run_seconds")).text,
               cell_percent(reader_number(steps, "run_speed")).text);
    }
    print_wrapped(2, TEXT(steps, "speed_note"));
    print_wrapped(2, TEXT(steps, "note"));
}

static void print_head(const json_t *report) {
    printf("%s: rank %s on %s, mode %s\n", TEXT(report, "file"), WHOLE(report, "config.rank"),
           TEXT(report, "config.card"), TEXT(report, "config.mode"));
    if (json_is_true(reader_at(report, "simulated"))) {
        puts("SIMULATED: this job ran on simgpu. Its times are modelled, not measured.");
    }
    if (reader_is_unfinished(report)) {
        puts("UNFINISHED: the job was killed or is still running. This report covers only its "
             "start.");
    }
    if (json_is_string(reader_at(report, "config.observe_reason"))) {
        printf("memshim only observed this job, since %s.\n",
               TEXT(report, "config.observe_reason"));
    }
    print_steps(reader_at(report, "steps"));
    printf("\n  peak allocated  %10s    in tensors  %10s\n",
           SIZE(report, "stats.peak_allocated_bytes"), SIZE(report, "stats.peak_tensor_bytes"));
    printf("  on the device   %10s    its limit   %10s\n", SIZE(report, "stats.peak_device_bytes"),
           SIZE(report, "config.device_limit_bytes"));
    printf("  on the host     %10s    its limit   %10s\n", SIZE(report, "stats.peak_host_bytes"),
           SIZE(report, "config.host_limit_bytes"));
    double least_bytes = reader_number(report, "stats.least_host_bytes");
    double pinned_bytes = reader_number(report, "stats.peak_host_bytes");
    if (least_bytes >= 0 && pinned_bytes > 0) {
        printf("  The job needs at least %s of host RAM, and pinned %s more for speed.\n",
               cell_size(least_bytes).text, cell_size(pinned_bytes - least_bytes).text);
    }
}

static void print_phases(const json_t *phases) {
    if (json_array_size(phases) > 0) {
        printf("\n%12s%12s%12s%12s  %s\n", "entered", "time", "peak", "traffic", "by phase");
    }
    size_t i = 0;
    const json_t *phase = NULL;
    json_array_foreach(phases, i, phase) {
        printf("%12s%12s%12s%12s  %s\n", WHOLE(phase, "count"),
               cell_seconds(reader_number(phase, "seconds")).text, SIZE(phase, "peak_bytes"),
               SIZE(phase, "traffic_bytes"), TEXT(phase, "name"));
    }
}

static double bytes_of_role(const json_t *object, enum role role) {
    return reader_number(object, role_field(role).text);
}

static void print_roles(const json_t *report) {
    const json_t *roles = reader_at(report, "roles");
    const json_t *at_peak = reader_at(report, "roles.at_peak");
    if (!json_is_object(roles)) {
        return;
    }
    double total = 0;
    for (enum role role = 0; role < ROLES; role++) {
        total += MAX(bytes_of_role(at_peak, role), 0);
    }
    printf("\n%-19s%12s%12s%12s\n", "What filled the GPU", "in a step", "moved", "at the peak");
    for (enum role role = 0; role < ROLES; role++) {
        double bytes = bytes_of_role(at_peak, role);
        if (bytes > 0 || bytes_of_role(roles, role) > 0) {
            int bar = (int)(BAR_COLUMNS * MAX(bytes, 0) / MAX(total, 1) + 0.5);
            printf("  %-17s%12s%12s%12s%s%.*s\n", role_words[role],
                   cell_size(bytes_of_role(roles, role)).text,
                   cell_size(bytes_of_role(reader_at(roles, "moved"), role)).text,
                   cell_size(bytes).text, bar > 0 ? "  " : "", bar,
                   "##############################");
        }
    }
    print_wrapped(2, TEXT(roles, "note"));
}

static const char *remark_on(const json_t *report, const json_t *model) {
    if (json_is_false(reader_at(model, "ran_forward"))) {
        return " (never ran)";
    }
    bool trains = strcmp(TEXT(report, "roles.kind"), "training") == 0;
    return trains && reader_number(model, "trained_bytes") == 0 ? " (not trained)" : "";
}

/* Prints the report's list "models" or "modules". The two lists have the same columns. */
static void print_modules(const json_t *report, const char *list, const char *title) {
    const json_t *modules = reader_at(report, list);
    if (json_array_size(modules) > 0) {
        printf("\n%12s%12s%12s%12s  %s\n", "parameters", "gradients", "optimizer", "activations",
               title);
    }
    for (size_t i = 0; i < MIN(json_array_size(modules), SITES_SHOWN); i++) {
        const json_t *module = json_array_get(modules, i);
        printf("%12s%12s%12s%12s  %s%s\n", SIZE(module, "parameter_bytes"),
               SIZE(module, "gradient_bytes"), SIZE(module, "optimizer_bytes"),
               SIZE(module, "activation_bytes"), TEXT(module, "name"), remark_on(report, module));
    }
}

static void print_sites(const json_t *sites, const char *title, const char *field) {
    if (json_array_size(sites) > 0) {
        printf("\n%s\n", title);
    }
    for (size_t i = 0; i < MIN(json_array_size(sites), SITES_SHOWN); i++) {
        const json_t *site = json_array_get(sites, i);
        bool is_named = json_is_string(reader_at(site, "name"));
        printf("  %10s  %-12s  %s\n", SIZE(site, field), TEXT(site, "role"),
               is_named ? TEXT(site, "name") : reader_site(site).text);
    }
}

static void print_warnings(const json_t *warnings) {
    size_t i = 0;
    const json_t *warning = NULL;
    json_array_foreach(warnings, i, warning) {
        puts("\nWarning");
        print_wrapped(2, TEXT(warning, "text"));
    }
}

static void print_shortage(const json_t *shortage) {
    if (json_is_object(shortage)) {
        printf("\nOut of memory%s\n", json_is_true(reader_at(shortage, "survived"))
                                          ? ", after which the job went on"
                                          : "");
        print_wrapped(2, TEXT(shortage, "explanation"));
        print_sites(reader_at(shortage, "holders"), "What held the memory then", "held_bytes");
    }
}

static void print_cost(const json_t *report) {
    const json_t *cost = reader_at(report, "offload_cost");
    if (reader_number(report, "stats.peak_host_bytes") <= 0) {
        puts("\nNothing was offloaded.");
        return;
    }
    printf("\nWhat offload cost\n  %s went to the host and %s came back; %s more needed no copy.\n",
           SIZE(report, "stats.bytes_to_host"), SIZE(report, "stats.bytes_to_device"),
           SIZE(report, "stats.bytes_not_copied"));
    if (json_is_object(cost)) {
        printf("  Including warm-up, the GPU stalled for %s of %s. Copies over PCIe ran at %s/s.\n",
               cell_seconds(reader_number(cost, "stalled_seconds")).text,
               cell_seconds(reader_number(cost, "span_seconds")).text,
               SIZE(cost, "link_bytes_per_second"));
        char sentence[sizeof(struct cell) + 16];
        snprintf(sentence, sizeof sentence, "In short, %s.", TEXT(cost, "explanation"));
        print_wrapped(2, sentence);
    }
    size_t i = 0;
    const json_t *blocker = NULL;
    json_array_foreach(reader_at(report, "overlap.blocked_by"), i, blocker) {
        if (i < 3) {
            printf("  No move overlapped %s launches of %s\n", WHOLE(blocker, "launches"),
                   TEXT(blocker, "name"));
        }
    }
}

static void print_what_if(const json_t *rows) {
    if (json_array_size(rows) > 0) {
        printf("\n%-19s%12s%12s\n", "Traffic by limit", "at least", "expected");
    }
    size_t i = 0;
    const json_t *row = NULL;
    json_array_foreach(rows, i, row) {
        printf("  %-17s%12s%12s\n", SIZE(row, "device_limit_bytes"),
               SIZE(row, "least_bytes_per_step"), SIZE(row, "expected_bytes_per_step"));
    }
}

static void print_world(const json_t *world, const char *remark) {
    printf("  world size %-6s", WHOLE(world, "world_size"));
    for (size_t stage = 0; stage < 4; stage++) {
        printf("%12s", SIZE(json_array_get(reader_at(world, "stages"), stage), "bytes_per_device"));
    }
    puts(remark);
}

static void print_zero(const json_t *zero) {
    if (reader_number(zero, "observed_stage") < 0) {
        return;
    }
    printf("\n%-19s%12s%12s%12s%12s\n", "Model state per GPU", "ZeRO 0", "ZeRO 1", "ZeRO 2",
           "ZeRO 3");
    print_world(zero, "  this run");
    size_t i = 0;
    const json_t *world = NULL;
    json_array_foreach(reader_at(zero, "other_world_sizes"), i, world) {
        print_world(world, "");
    }
    if (reader_number(zero, "observed_stage") > 0) {
        printf("  This run is already sharded, at ZeRO stage %s.\n", WHOLE(zero, "observed_stage"));
    }
    if (reader_number(zero, "fewest_fitting_gpus") < 0) {
        puts("  No ZeRO stage makes the job fit without offload at this batch size.");
    } else if (reader_number(zero, "fewest_fitting_gpus") > 1) {
        printf("  The job fits without offload on %s GPUs at ZeRO stage %s.\n",
               WHOLE(zero, "fewest_fitting_gpus"), WHOLE(zero, "stage_on_fewest_gpus"));
    }
}

static void print_layers(const json_t *report) {
    const json_t *partitions = reader_at(report, "partitions");
    if (json_array_size(partitions) == 0) {
        return;
    }
    printf("\nThe model's %s layers\n", WHOLE(report, "layer_count"));
    size_t i = 0;
    const json_t *item = NULL;
    json_array_foreach(partitions, i, item) {
        printf("  GPU %s: layers %s to %s, %s\n", WHOLE(item, "device"), WHOLE(item, "first_layer"),
               WHOLE(item, "last_layer"), SIZE(item, "bytes"));
    }
    char line[sizeof(struct cell)] = "";
    json_array_foreach(reader_at(report, "checkpoint_layers"), i, item) {
        snprintf(line + strlen(line), sizeof line - strlen(line), "%s %.0f",
                 i == 0 ? "The best layers to checkpoint at:" : ",", json_number_value(item));
    }
    print_wrapped(2, line);
}

static void print_managers(const json_t *report) {
    const json_t *compute = reader_at(report, "compute");
    if (reader_number(report, "optimizations.count") > 0) {
        printf("\nThe cache optimiser released %s of unused memory (actions: %s).\n",
               SIZE(report, "optimizations.released_bytes"), WHOLE(report, "optimizations.count"));
    }
    if (reader_number(compute, "batch_changes") > 0 ||
        reader_number(compute, "precision_changes") > 0) {
        printf("\nAfter %s steps, the compute manager has gone from a batch of %s to %s, in %s.\n",
               WHOLE(compute, "steps"), WHOLE(compute, "starting_batch_size"),
               WHOLE(compute, "batch_size"), TEXT(compute, "precision"));
    }
}

static void print_advice(const json_t *list) {
    if (json_is_array(list)) {
        puts(json_array_size(list) > 0 ? "\nAdvice" : "\nThere is nothing to advise.");
    }
    size_t i = 0;
    const json_t *advice = NULL;
    json_array_foreach(list, i, advice) {
        printf("%s  %zu. %s (%s)\n", i > 0 ? "\n" : "", i + 1, TEXT(advice, "title"),
               TEXT(advice, "priority"));
        print_wrapped(5, TEXT(advice, "evidence"));
        const char *lead = "     Saves ";
        if (reader_number(advice, "saved_bytes") > 0) {
            printf("%s%s of memory", lead, SIZE(advice, "saved_bytes"));
            lead = ", ";
        }
        if (reader_number(advice, "saved_traffic_bytes") > 0) {
            printf("%s%s of traffic per step", lead, SIZE(advice, "saved_traffic_bytes"));
            lead = ", ";
        }
        if (reader_number(advice, "saved_seconds") > 0) {
            printf("%s%s per step", lead,
                   cell_seconds(reader_number(advice, "saved_seconds")).text);
            lead = ", ";
        }
        fputs(lead[0] == ',' ? ".\n" : "", stdout);
        print_wrapped(5, TEXT(advice, "change"));
    }
}

void terminal_print(const json_t *reports) {
    const json_t *fullest = json_array_get(reports, 0);
    size_t i = 0;
    const json_t *report = NULL;
    json_array_foreach(reports, i, report) {
        if (reader_number(report, "stats.peak_allocated_bytes") >
            reader_number(fullest, "stats.peak_allocated_bytes")) {
            fullest = report;
        }
    }
    if (json_array_size(reports) > 1) {
        print_ranks(reports);
        print_rank_speeds(reports);
        puts("\nThe rank with the highest peak:\n");
    }
    print_head(fullest);
    json_array_foreach(reports, i, report) {
        print_warnings(reader_at(report, "warnings"));
    }
    print_shortage(reader_at(fullest, "out_of_memory"));
    print_advice(reader_at(fullest, "recommendations"));
    print_phases(reader_at(fullest, "phases"));
    print_wrapped(2, TEXT(fullest, "phases_note"));
    print_roles(fullest);
    print_modules(fullest, "models", "by model");
    print_modules(fullest, "modules", "by module");
    print_wrapped(2, TEXT(fullest, "modules_note"));
    print_sites(reader_at(fullest, "call_sites.by_peak"), "Call sites, by bytes at the peak",
                "peak_bytes");
    print_sites(reader_at(fullest, "call_sites.by_moved"), "Call sites, by bytes moved",
                "moved_bytes");
    print_sites(reader_at(fullest, "named_buffers"), "Named buffers", "bytes");
    print_cost(fullest);
    print_what_if(reader_at(fullest, "what_if"));
    if (strcmp(TEXT(fullest, "roles.kind"), "inference") != 0) {
        print_zero(reader_at(fullest, "zero"));
    }
    print_layers(fullest);
    print_managers(fullest);
}
