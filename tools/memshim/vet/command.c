/* memshim vet: tries to prove from their machine code that kernels are *bounded*, which means that
 * they access only memory that their parameters point into. memshim can move other pages while a
 * bounded kernel runs.
 *
 * The kernels come from a report, which lists those that blocked moves, or from a library. The
 * command prints a MEMSHIM_VETTED setting that names the kernels it proved. */
#include "core/kernels/elf.h"
#include "core/kernels/names.h"
#include "core/kernels/vetted.h"
#include "core/text.h"
#include "tools/memshim/commands.h"
#include "tools/memshim/report/reader.h"
#include "tools/memshim/vet/audit.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define USUAL_OUTPUT "memshim-vetted.txt"

enum { LONGEST_SETTING_BYTES = 1000 };

static struct {
    int architecture;
    const char *kernel, *output;
    json_t *libraries; /* the files to search, as a set: only the keys matter */
    /* By kernel name, the report's reason why the kernel is not bounded. The reason is printed only
     * if no machine code for the kernel is found. */
    json_t *reasons;
    bool has_report;
} job;

static int print_help(void) {
    puts(
        "usage: memshim vet [--arch NUMBER] [--kernel TEXT] [--output FILE] REPORT... | "
        "LIBRARY...\n\n"
        "Checks that kernels access memory only through pointers in their parameters, so that "
        "pages\n"
        "can move while those kernels run. Given a report, vet checks the kernels that kept pages\n"
        "from moving, and also searches any libraries that you name. Given only libraries, vet\n"
        "checks all of their kernels.\n\n"
        "  --arch NUMBER  check only the code for this architecture, such as 89. The default\n"
        "                 is the report's architecture\n"
        "  --kernel TEXT  check only kernels whose names contain TEXT\n"
        "  --output FILE  append the proved kernels to FILE. Without this flag, a long list\n"
        "                 goes to " USUAL_OUTPUT);
    return 0;
}

static bool wants(const char *name) {
    return !vetted_is_listed(name) && (strstr(name, job.kernel) != NULL ||
                                       strstr(names_shorten(name).text, job.kernel) != NULL);
}

/* Selects the kernels that blocked moves in the report, and adds the libraries that contain them. A
 * library that is no longer readable is skipped, and its kernels are then reported as not
 * proved. */
static bool add_report(struct audit *audit, const char *path) {
    json_t *report = reader_open(path);
    double architecture = reader_number(report, "config.architecture");
    if (audit->architecture == 0 && architecture > 0 && architecture < 1000) {
        audit->architecture = (int)architecture;
    }
    size_t i = 0;
    const json_t *blocker = NULL;
    json_array_foreach(reader_at(report, "overlap.blocked_by"), i, blocker) {
        const char *name = json_string_value(reader_at(blocker, "kernel"));
        if (name == NULL || !wants(name)) {
            continue;
        }
        audit_finding(audit, name);
        json_object_set(job.reasons, name, reader_at(blocker, "reason"));
        size_t j = 0;
        const json_t *library = NULL;
        json_array_foreach(reader_at(blocker, "libraries"), j, library) {
            if (json_is_string(library) && access(json_string_value(library), R_OK) == 0) {
                json_object_set_new(job.libraries, json_string_value(library), json_null());
            }
        }
    }
    job.has_report = true;
    json_decref(report);
    return report != NULL;
}

/* Libraries, cubins and fat binaries are recognised by their magic numbers. Any other file is read
 * as a report, and reader_open prints an error if it is not a report. */
static bool add_file(struct audit *audit, const char *path) {
    char magic[4] = "";
    FILE *file = fopen(path, "re");
    bool is_code = file != NULL && fread(magic, 1, sizeof magic, file) == sizeof magic &&
                   (memcmp(magic, "\177ELF", sizeof magic) == 0 ||
                    memcmp(magic, FATBIN_MAGIC, sizeof magic) == 0);
    if (file != NULL) {
        fclose(file);
    }
    return is_code ? json_object_set_new_nocheck(job.libraries, path, json_null()) == 0
                   : add_report(audit, path);
}

static bool read_flag(const char *flag, const char *value) {
    char *end = NULL;
    if (strcmp(flag, "--arch") != 0 && strcmp(flag, "--kernel") != 0 &&
        strcmp(flag, "--output") != 0) {
        text_say("%s is not a flag of vet; see `memshim vet --help`", flag);
        return false;
    }
    if (value == NULL) {
        text_say("%s needs a value", flag);
        return false;
    }
    if (strcmp(flag, "--arch") != 0) {
        *(strcmp(flag, "--kernel") == 0 ? &job.kernel : &job.output) = value;
        return true;
    }
    double number = strtod(value + (strncmp(value, "sm_", 3) == 0 ? 3 : 0), &end);
    number = strchr(value, '.') != NULL ? 10 * number : number;
    if ((*end != '\0' && strcmp(end, "a") != 0) || !(number >= 50 && number < 1000)) {
        text_say("--arch %s is not valid; expected a compute capability such as 89, 8.9 or sm_89",
                 value);
        return false;
    }
    job.architecture = (int)(number + 0.5);
    return true;
}

static bool is_proved(const struct finding *finding) {
    return finding->architecture != 0 && finding->verdict.reach == REACH_BOUNDED &&
           !finding->may_wait &&
           strspn(finding->name,
                  "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_$.") ==
               strlen(finding->name);
}

static void explain(const struct finding *finding) {
    const char *known = json_string_value(json_object_get(job.reasons, finding->name));
    char line[512];
    snprintf(line, sizeof line, "%-10s  %s", is_proved(finding) ? "proved" : "not proved",
             names_shorten(finding->name).text);
    text_make_harmless(line);
    puts(line);
    if (finding->architecture == 0) {
        snprintf(line, sizeof line, "It %s.",
                 known ?: "has no machine code in the libraries that were searched");
    } else if (finding->verdict.reach != REACH_BOUNDED || finding->may_wait) {
        snprintf(line, sizeof line, "For sm_%d, it %s.", finding->architecture,
                 finding->verdict.reach != REACH_BOUNDED ? finding->verdict.reason
                                                         : WAITING_REASON);
    } else if (finding->verdict.index_bytes > 0) {
        snprintf(line, sizeof line,
                 "Every address is a pointer parameter plus an offset, which loaded values can "
                 "change by at most %u bytes.",
                 finding->verdict.index_bytes);
    } else {
        snprintf(
            line, sizeof line,
            "Every address is a pointer parameter plus values that were not loaded from memory.");
    }
    text_make_harmless(line);
    printf("%12s%s\n", "", line);
}

static void write_entries(FILE *file, const struct audit *audit, const char *between) {
    const char *before = "";
    for (const struct finding *finding = audit->findings; finding != NULL;
         finding = finding->hh.next) {
        if (is_proved(finding)) {
            fprintf(file, "%s%s", before, finding->name);
            if (finding->verdict.index_bytes > 0) {
                fprintf(file, REACH_MARK "%u", finding->verdict.index_bytes);
            }
            before = between;
        }
    }
    fputc('\n', file);
}

/* Prints the MEMSHIM_VETTED setting for the proved kernels, either as a list or as the name of a
 * file that the list is appended to. The variable's current entries are kept, because a report from
 * a run with that setting lists only the kernels that were not yet vetted. */
static bool print_setting(const struct audit *audit, size_t setting_bytes) {
    const char *earlier = getenv(OPTION_PREFIX "VETTED") ?: "";
    const char *path = job.output ?: earlier[0] == '@' ? earlier + 1 : USUAL_OUTPUT;
    if (job.output == NULL && earlier[0] != '@' &&
        setting_bytes + strlen(earlier) <= LONGEST_SETTING_BYTES) {
        printf("\n" OPTION_PREFIX "VETTED=%s%s", earlier, earlier[0] != '\0' ? "," : "");
        write_entries(stdout, audit, ",");
        return true;
    }
    FILE *file = fopen(path, "ae");
    if (file != NULL) {
        fprintf(file, "%s\n", earlier[0] != '@' ? earlier : "");
        write_entries(file, audit, "\n");
    }
    char *whole = file != NULL && fclose(file) == 0 ? realpath(path, NULL) : NULL;
    if (whole == NULL) {
        text_say("cannot write %s: %s", path, strerror(errno));
        return false;
    }
    printf("\n" OPTION_PREFIX "VETTED=@%s\n", whole);
    free(whole);
    return true;
}

static int vet(struct audit *audit) {
    const char *library = NULL;
    const json_t *unused = NULL;
    audit->wants = job.has_report ? NULL : wants;
    json_object_foreach(job.libraries, library, unused) {
        if (!audit_file(audit, library)) {
            return 1;
        }
    }
    size_t proved = 0;
    size_t setting_bytes = 0;
    for (const struct finding *finding = audit->findings; finding != NULL;
         finding = finding->hh.next) {
        explain(finding);
        proved += is_proved(finding);
        setting_bytes += is_proved(finding) ? strlen(finding->name) + 1 : 0;
    }
    if (audit->findings == NULL) {
        puts(job.has_report ? "No kernel is left to vet."
                            : "No kernel that needs vetting was found. Only machine code is read, "
                              "and not PTX.");
        return 0;
    }
    printf("\n%zu of %u proved.\n", proved, HASH_COUNT(audit->findings));
    return proved > 0 && !print_setting(audit, setting_bytes);
}

static int read_arguments(struct audit *audit, char **arguments) {
    size_t count = 0;
    for (char **next = arguments; *next != NULL; next++) {
        char *argument = *next;
        if (argument[0] != '-') {
            arguments[count++] = argument;
        } else if (!read_flag(argument, flag_value(&next))) {
            return EXIT_USAGE;
        }
    }
    if (count == 0) {
        text_say("vet needs a report or a library, as in: memshim vet memshim-1234.json");
        return EXIT_USAGE;
    }
    audit->architecture = job.architecture;
    for (size_t i = 0; i < count; i++) {
        if (!add_file(audit, arguments[i])) {
            return EXIT_USAGE;
        }
    }
    return 0;
}

int command_vet(int count, char **arguments) {
    if (count > 0 && is_help(arguments[0])) {
        return print_help();
    }
    struct audit audit = {0};
    job.kernel = "";
    job.libraries = json_object();
    job.reasons = json_object();
    int status = read_arguments(&audit, arguments) ?: vet(&audit);
    audit_free(&audit);
    json_decref(job.libraries);
    json_decref(job.reasons);
    return status;
}
