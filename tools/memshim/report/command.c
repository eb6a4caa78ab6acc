/* memshim report: reads the JSON reports that memshim wrote for a job, sorts them by rank, and
 * shows them as text or as an HTML page (views.h). */
#include "core/text.h"
#include "tools/memshim/commands.h"
#include "tools/memshim/report/ranks.h"
#include "tools/memshim/report/views.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

static const char help[] =
    "usage: memshim report FILE... [--html OUT]\n\n"
    "Shows what filled the GPU, what offload cost, and what to do next. The reports of several\n"
    "ranks are combined into one view.\n\n"
    "  --html OUT  write a self-contained HTML page to OUT instead of printing text\n";

static void insert_by_rank(json_t *reports, json_t *report) {
    size_t at = json_array_size(reports);
    while (at > 0 && reader_number(json_array_get(reports, at - 1), "config.rank") >
                         reader_number(report, "config.rank")) {
        at--;
    }
    json_array_insert_new(reports, at, report);
}

static bool read_arguments(char **arguments, json_t *reports, const char **page) {
    bool all_read = true;
    for (; *arguments != NULL; arguments++) {
        const char *argument = *arguments;
        if (strncmp(argument, "--", 2) != 0) {
            json_t *report = reader_open(argument);
            all_read &= report != NULL;
            if (report != NULL) {
                insert_by_rank(reports, report);
            }
        } else if ((*page = flag_value(&arguments)) == NULL || strcmp(argument, "--html") != 0) {
            text_say(strcmp(argument, "--html") == 0
                         ? "%s needs a value"
                         : "%s is not a flag of report; see `memshim report --help`",
                     argument);
            return false;
        }
    }
    if (all_read && json_array_size(reports) == 0) {
        text_say("report needs a file, as in: memshim report memshim-1234.json");
    }
    ranks_mark_slowest(reports);
    return all_read && json_array_size(reports) > 0;
}

/* Returns true, after printing an error, if the output file already contains JSON. A user who types
 * `--html *.json` and forgets the page's name would otherwise overwrite the first report. */
static bool would_replace_a_report(const char *page) {
    struct stat status;
    FILE *file = stat(page, &status) == 0 && S_ISREG(status.st_mode) ? fopen(page, "rb") : NULL;
    char start[8] = "";
    bool is_json = file != NULL && fread(start, 1, sizeof start - 1, file) > 0 &&
                   start[strspn(start, "\xef\xbb\xbf \t\r\n")] == '{';
    if (file != NULL) {
        fclose(file);
    }
    if (is_json) {
        text_say("%s holds JSON, so --html will not replace it; give the name of the page to "
                 "write, as in --html report.html",
                 page);
    }
    return is_json;
}

int command_report(int count, char **arguments) {
    if (count > 0 && is_help(arguments[0])) {
        fputs(help, stdout);
        return 0;
    }
    json_t *reports = json_array();
    const char *page = NULL;
    int status = 0;
    if (!read_arguments(arguments, reports, &page) ||
        (page != NULL && would_replace_a_report(page))) {
        status = EXIT_USAGE;
    } else if (page != NULL) {
        status = !html_write(reports, page);
    } else {
        terminal_print(reports);
    }
    json_decref(reports);
    return status;
}
