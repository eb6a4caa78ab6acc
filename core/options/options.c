#include "core/options/options.h"
#include "core/text.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* Returns the choice at `index` in a list such as "on, off" and sets its `length`, or returns NULL
 * if the list is shorter. */
static const char *choice_at(const char *choices, int index, size_t *length) {
    for (; index > 0 && choices != NULL; index--) {
        choices = strchr(choices, ' ');
        choices = choices != NULL ? choices + 1 : NULL;
    }
    *length = choices != NULL ? strcspn(choices, ",") : 0;
    return choices;
}

int options_find_choice(const char *choices, const char *text) {
    size_t length = 0;
    const char *choice = NULL;
    for (int index = 0; (choice = choice_at(choices, index, &length)) != NULL; index++) {
        if (strlen(text) == length && strncasecmp(text, choice, length) == 0) {
            return index;
        }
    }
    return -1;
}

static bool means_on(const char *text) {
    return options_find_choice("on, true, yes, 1", text) >= 0;
}

static bool means_off(const char *text) {
    return options_find_choice("off, false, no, 0, none", text) >= 0;
}

/* An option with an "off" choice also accepts the synonyms of on and off. The synonyms of on select
 * the option's first choice. */
static bool parse_choice(const struct option_row *row, const char *text, void *field) {
    int off = options_find_choice(row->accepts, "off");
    int index = off >= 0 && means_off(text)  ? off
                : off >= 0 && means_on(text) ? 0
                                             : options_find_choice(row->accepts, text);
    if (index >= 0) {
        *(int *)field = index;
    }
    return index >= 0;
}

static bool parse_size(const struct option_row *row, const char *text, void *field) {
    struct size *size = field;
    if (!size_parse(text, size)) {
        return false;
    }
    if (size->lacks_unit) {
        text_say(OPTION_PREFIX
                 "%s=%.40s has no unit, so it means only %s; for gibibytes write %.40sGiB",
                 row->name, text, text_size(size->bytes).text, text);
    }
    return true;
}

/* Rejects a limit below 2 MiB, since a bare "8" is far more likely a forgotten unit than a request
 * for eight bytes. */
static bool parse_device_limit(const struct option_row *row, const char *text, void *field) {
    (void)row;
    struct size size;
    if (!size_parse(text, &size) || size_resolve(size, 1024 * GIB, GIB) < 2 * MIB) {
        return false;
    }
    *(struct size *)field = size;
    return true;
}

static bool parse_page_size(const struct option_row *row, const char *text, void *field) {
    (void)row;
    struct size size;
    if (!size_parse(text, &size)) {
        return false;
    }
    uint64_t bytes = size_resolve(size, 0, 2 * MIB);
    if (bytes < 2 * MIB || bytes > GIB || (bytes & (bytes - 1)) != 0) {
        return false;
    }
    *(struct size *)field = size;
    return true;
}

static bool parse_milliseconds(const struct option_row *row, const char *text, void *field) {
    (void)row;
    char *end = NULL;
    unsigned long value = strtoul(text, &end, 10);
    if (!isdigit((unsigned char)*text) || *end != '\0' || value < 1 || value > 600000) {
        return false;
    }
    *(unsigned *)field = (unsigned)value;
    return true;
}

static bool parse_text(const struct option_row *row, const char *text, void *field) {
    (void)row;
    snprintf(field, OPTION_TEXT_BYTES, "%s", text);
    return true;
}

/* Parses an output path, in which the only placeholders are %p, %r and %%. "on" selects `usual`. */
static bool parse_path(const struct option_row *row, const char *text, const char *usual,
                       void *field) {
    text = means_on(text) ? usual : means_off(text) ? "off" : text;
    for (const char *mark = strchr(text, '%'); mark != NULL; mark = strchr(mark + 2, '%')) {
        if (mark[1] != 'p' && mark[1] != 'r' && mark[1] != '%') {
            return false;
        }
    }
    return parse_text(row, text, field);
}

#define USUAL_REPORT "memshim-%p.json"
/* The prefix keeps traces out of the pattern in `memshim report memshim-*.json`. */
#define USUAL_TRACE "trace-memshim-%p.json"

static bool parse_report(const struct option_row *row, const char *text, void *field) {
    return parse_path(row, text, USUAL_REPORT, field);
}

static bool parse_trace(const struct option_row *row, const char *text, void *field) {
    return parse_path(row, text, USUAL_TRACE, field);
}

#define FIELD(name) offsetof(struct options, name)

const struct option_row option_rows[] = {
    {"MODE", parse_choice, FIELD(mode), "manage", "manage, observe, off",
     "Whether memshim offloads, only observes, or is off. With manage, it offloads what does not "
     "fit on the GPU. With observe, it "
     "passes every call to the driver and only writes the report. With off, it does nothing."},
    {"DEVICE_LIMIT", parse_device_limit, FIELD(device_limit), "auto",
     "a size of 2MiB or more such as 8GiB, a percentage of the card, or auto",
     "Device memory to use on each GPU. Auto is the card's free memory less the headroom, and is "
     "adjusted as other programs take and release memory."},
    {"HEADROOM", parse_size, FIELD(headroom), "auto",
     "a size such as 512MiB, a percentage of the card, or auto",
     "Device memory to leave free for the driver. Auto is the smaller of 1 GiB and 10% of the "
     "card. A job may use up to 31/32 of an automatic headroom if the job then fits on the card."},
    {"HOST_LIMIT", parse_size, FIELD(host_limit), "auto",
     "a size such as 64GiB, a percentage of RAM, or auto",
     "The most host memory that memshim may pin for this process. Auto is half of the RAM that the "
     "usable NUMA nodes and the cgroup allow, and the ranks on a machine share that amount as they "
     "need it. A larger value is accepted with a warning, up to the cgroup's limit."},
    {"CGROUP", parse_choice, FIELD(cgroup), "keep", "keep, ignore",
     "Whether memshim keeps its pinned memory within the cgroup's memory limit. Linux itself does "
     "not count pinned memory against that limit."},
    {"POLICY", parse_choice, FIELD(policy), "predict", POLICY_NAMES,
     "How to choose the pages to offload. With predict, memshim evicts the page whose next use is "
     "furthest away. With lru, it evicts the least recently used page. With importance, it evicts "
     "the page with the lowest importance x uses / (1 + age). With spill, memory that does not fit "
     "is placed on the host and used there."},
    {"PAGE_SIZE", parse_page_size, FIELD(page_size), "auto",
     "a power of two from 2MiB to 1GiB, or auto",
     "The size of the pages in which memory moves between the GPU and the host. Auto is about a "
     "thousandth of the device limit, or twice that if the driver's remap calls are slow compared "
     "with PCIe, and is between 2 and 32 MiB."},
    {"TENSORS", parse_choice, FIELD(tensors), "on", "on, off",
     "Follow PyTorch's notifications of each tensor's allocation and free, so that freed tensors "
     "are not copied."},
    {"CLEAN_PAGES", parse_choice, FIELD(clean_pages), "on", "on, off",
     "Keep a host copy of each page that seems to be only read. An eviction then copies only the "
     "pieces that have changed, which the GPU finds by hashing them. With off, every eviction "
     "copies the whole page."},
    {"VERIFY", parse_choice, FIELD(verify), "off", "on, off",
     "Check on the GPU that no page is written while it moves and that each page returns from the "
     "host unchanged, and fill discarded bytes with NaNs. Use this for a job's first run on a "
     "card."},
    {"OVERLAP", parse_choice, FIELD(overlap), "vetted", "vetted, off",
     "Move pages while vetted kernels run. A kernel is vetted if it is known to reach memory only "
     "through pointers in its parameters. With off, every kernel waits for the moves."},
    {"PROVE", parse_choice, FIELD(prove), "on", "on, off",
     "Try to vet the compiled kernels that keep moves from overlapping, by analysing their machine "
     "code in a background process. The results are cached in ~/.cache/memshim/proofs."},
    {"VETTED", parse_text, FIELD(vetted), "",
     "kernel or functor names, separated by commas, or @ followed by the path of a file that lists "
     "them",
     "More kernels to treat as vetted, in the form that `memshim vet` prints. Each must reach "
     "memory only through pointers in its parameters. Naming any other kernel can corrupt data."},
    {"INDEXED", parse_text, FIELD(indexed), "", "kernel names, separated by commas",
     "Kernels whose indexes you know to be in range. Whenever such a kernel loads a value and adds "
     "it to a tensor's pointer, the result must stay within that tensor. The rest of their code is "
     "still checked."},
    {"DEADLINE_MS", parse_milliseconds, FIELD(deadline_ms), "2000", "milliseconds from 1 to 600000",
     "How long memshim waits for the GPU without progress before it abandons a move. The work then "
     "uses the page where it is."},
    {"ADVERTISE", parse_choice, FIELD(advertise), "auto", "auto, device, combined",
     "The memory size that memshim reports to the program. With device, the size is the device "
     "limit. With combined, it is the device limit plus the host limit. With auto, it is the "
     "driver's figure, or the device limit if you set the device limit or the headroom. Auto also "
     "reports a larger size to PyTorch's allocators where the usual figure would cap their "
     "allocations."},
    {"REPORT", parse_report, FIELD(report), USUAL_REPORT,
     "a path, in which %p is the pid, %r the rank and %% a percent sign, on, or off",
     "The file to which the JSON report is written."},
    {"TRACE", parse_trace, FIELD(trace), "off", "a path as for the report, on, or off",
     "The file to which a timeline for Perfetto is written. With on, the file is " USUAL_TRACE "."},
    {"LOG", parse_choice, FIELD(log), "summary", "summary, quiet, debug",
     "What memshim prints on stderr besides errors. With summary, it prints a summary at exit. "
     "With quiet, it prints nothing more. With debug, it also prints its decisions."},
};

const size_t option_row_count = COUNT(option_rows);

static const struct option_row *find_row(const char *name, size_t length) {
    for (size_t i = 0; i < option_row_count; i++) {
        if (strlen(option_rows[i].name) == length &&
            strncmp(option_rows[i].name, name, length) == 0) {
            return &option_rows[i];
        }
    }
    return NULL;
}

static void say_unknown(const char *name, size_t length) {
    char known[512] = "";
    for (size_t i = 0; i < option_row_count; i++) {
        size_t used = strlen(known);
        snprintf(known + used, sizeof known - used, "%s%s", i > 0 ? ", " : "", option_rows[i].name);
    }
    text_say(OPTION_PREFIX "%.*s is not an option; the names that may follow " OPTION_PREFIX
                           " are %s",
             (int)MIN(length, 80), name, known);
}

/* Copies `text` without the surrounding spaces, quotes and carriage returns that scripts and env
 * files leave. Returns false if the result was too long for `out`. */
static bool trim(const char *text, char out[OPTION_TEXT_BYTES]) {
    static const char stray[] = " \t\r\n\"'";
    text += strspn(text, stray);
    size_t length = strlen(text);
    while (length > 0 && strchr(stray, text[length - 1]) != NULL) {
        length--;
    }
    snprintf(out, OPTION_TEXT_BYTES, "%.*s", (int)MIN(length, OPTION_TEXT_BYTES - 1), text);
    return length < OPTION_TEXT_BYTES;
}

static bool read_assignment(struct options *options, const char *assignment) {
    size_t length = strcspn(assignment, "=");
    const struct option_row *row = find_row(assignment, length);
    if (row == NULL) {
        say_unknown(assignment, length);
        return false;
    }
    char value[OPTION_TEXT_BYTES];
    if (trim(assignment + length + (assignment[length] == '='), value) &&
        (value[0] == '\0' || row->parse(row, value, (char *)options + row->offset))) {
        return true;
    }
    text_say(OPTION_PREFIX "%s=%.80s is not valid; expected %s", row->name, value, row->accepts);
    return false;
}

int options_read(struct options *options, char *const *environment) {
    for (size_t i = 0; i < option_row_count; i++) {
        const struct option_row *row = &option_rows[i];
        row->parse(row, row->fallback, (char *)options + row->offset);
    }
    int errors = 0;
    for (; environment != NULL && *environment != NULL; environment++) {
        if (strncmp(*environment, OPTION_PREFIX, strlen(OPTION_PREFIX)) == 0) {
            errors += !read_assignment(options, *environment + strlen(OPTION_PREFIX));
        }
    }
    return errors;
}

void options_choice_name(const struct options *options, const char *name, char *out, size_t size) {
    const struct option_row *row = find_row(name, strlen(name));
    size_t length = 0;
    const char *choice =
        choice_at(row->accepts, *(const int *)((const char *)options + row->offset), &length);
    snprintf(out, size, "%.*s", (int)length, choice);
}
