/* memshim diff: prints the figures of two reports side by side, followed by the settings, call
 * sites and advice that differ. */
#include "core/text.h"
#include "tools/memshim/commands.h"
#include "tools/memshim/report/reader.h"

#include <stdio.h>
#include <string.h>

enum { MOST_COMPARED = 64 };

static const char help[] =
    "usage: memshim diff A B\n\n"
    "Compares two reports: their step times, settings, memory, call sites and advice.\n";

static const struct row {
    const char *label, *path;
    struct cell (*format)(double value);
} rows[] = {
    {"steady step", "steps.steady_seconds", cell_seconds},
    {"speed of a large card", "steps.steady_speed", cell_percent},
    {"traffic per step", "offload_cost.traffic_bytes_per_step", cell_size},
    {"warm-up", "steps.warm_up_seconds", cell_seconds},
    {"optimizer steps", "steps.optimizer_steps", cell_count},
    {"steps", "steps.count", cell_count},
    {"device limit", "config.device_limit_bytes", cell_size},
    {"host limit", "config.host_limit_bytes", cell_size},
    {"page size", "config.page_size_bytes", cell_size},
    {"world size", "config.world_size", cell_count},
    {"peak allocated", "stats.peak_allocated_bytes", cell_size},
    {"peak in tensors", "stats.peak_tensor_bytes", cell_size},
    {"peak on the device", "stats.peak_device_bytes", cell_size},
    {"peak on the host", "stats.peak_host_bytes", cell_size},
    {"parameters", "roles.parameter_bytes", cell_size},
    {"gradients", "roles.gradient_bytes", cell_size},
    {"optimizer state", "roles.optimizer_bytes", cell_size},
    {"activations", "roles.activation_bytes", cell_size},
    {"temporaries", "roles.temporary_bytes", cell_size},
    {"idle cache", "roles.idle_cache_bytes", cell_size},
    {"out-of-memory errors", "stats.out_of_memory_errors", cell_count},
};

static void print_figures(struct cell (*format)(double), double a, double b) {
    printf("%12s%12s", format(a).text, format(b).text);
    if (a >= 0 && b >= 0 && a != b) {
        char change[sizeof(struct cell) + 1];
        snprintf(change, sizeof change, "%c%s", b > a ? '+' : '-',
                 format(b > a ? b - a : a - b).text);
        printf("%13s", change);
    }
}

static void print_settings(json_t *const reports[2]) {
    static const char *const paths[] = {"config.card",    "config.mode",    "config.policy",
                                        "config.tensors", "config.overlap", "config.advertise"};
    for (size_t i = 0; i < COUNT(paths); i++) {
        struct cell a = reader_text(reports[0], paths[i]);
        struct cell b = reader_text(reports[1], paths[i]);
        if (strcmp(a.text, b.text) != 0) {
            printf("%-22s %11s %11s\n", strchr(paths[i], '.') + 1, a.text, b.text);
        }
    }
}

static const json_t *find(const json_t *list, struct cell (*name_of)(const json_t *),
                          const char *name) {
    size_t i = 0;
    const json_t *item = NULL;
    json_array_foreach(list, i, item) {
        if (strcmp(name_of(item).text, name) == 0) {
            return item;
        }
    }
    return NULL;
}

/* A report lists only its largest sites, so one that is missing is unknown and not zero. */
static void print_sites(json_t *const reports[2]) {
    const json_t *lists[2] = {reader_at(reports[0], "call_sites.by_peak"),
                              reader_at(reports[1], "call_sites.by_peak")};
    const char *title = "\nCall sites that differ at the peak\n";
    for (int side = 0; side < 2; side++) {
        for (size_t i = 0; i < MIN(json_array_size(lists[side]), MOST_COMPARED); i++) {
            const json_t *site = json_array_get(lists[side], i);
            struct cell name = reader_site(site);
            const json_t *counterpart = find(lists[!side], reader_site, name.text);
            double a = reader_number(side == 0 ? site : counterpart, "peak_bytes");
            double b = reader_number(side == 0 ? counterpart : site, "peak_bytes");
            if (a != b && (side == 0 || counterpart == NULL) &&
                find(lists[side], reader_site, name.text) == site) {
                printf("%s%22s", title, "");
                print_figures(cell_size, a, b);
                printf("%*s  %s\n", a < 0 || b < 0 ? 13 : 0, "", name.text);
                title = "";
            }
        }
    }
}

static struct cell title_of(const json_t *advice) {
    return reader_text(advice, "title");
}

static void print_advice(json_t *const reports[2]) {
    const char *gap = "\n";
    for (int side = 0; side < 2; side++) {
        size_t i = 0;
        const json_t *advice = NULL;
        json_array_foreach(reader_at(reports[side], "recommendations"), i, advice) {
            if (i < MOST_COMPARED && find(reader_at(reports[!side], "recommendations"), title_of,
                                          title_of(advice).text) == NULL) {
                printf("%sAdvice for %c only: %s\n", gap, 'A' + side, title_of(advice).text);
                gap = "";
            }
        }
    }
}

static void print_diff(json_t *const reports[2]) {
    for (int side = 0; side < 2; side++) {
        printf("%c: %s%s%s\n", 'A' + side, reader_text(reports[side], "file").text,
               reader_is_unfinished(reports[side]) ? " (unfinished)" : "",
               json_is_true(reader_at(reports[side], "simulated"))
                   ? " (simulated: its times are modelled)"
                   : "");
    }
    printf("\n%34s%12s%13s\n", "A", "B", "change");
    for (const struct row *row = rows; row < rows + COUNT(rows); row++) {
        double a = reader_number(reports[0], row->path);
        double b = reader_number(reports[1], row->path);
        if (a >= 0 || b >= 0) {
            printf("%-22s", row->label);
            print_figures(row->format, a, b);
            putchar('\n');
        }
    }
    print_settings(reports);
    print_sites(reports);
    print_advice(reports);
}

int command_diff(int count, char **arguments) {
    if (count > 0 && is_help(arguments[0])) {
        fputs(help, stdout);
        return 0;
    }
    if (count != 2) {
        text_say("diff needs two reports, as in: memshim diff before.json after.json");
        return EXIT_USAGE;
    }
    json_t *reports[2] = {reader_open(arguments[0]), NULL};
    reports[1] = reports[0] != NULL ? reader_open(arguments[1]) : NULL;
    bool both_read = reports[1] != NULL;
    if (both_read) {
        print_diff(reports);
    }
    json_decref(reports[0]);
    json_decref(reports[1]);
    return both_read ? 0 : EXIT_USAGE;
}
