/* Parses the MEMSHIM_ environment variables, for both the library and the `memshim` command.
 *
 * One table, option_rows, describes every option. Parsing, defaults, the flags of `memshim run`,
 * the help and the manual all come from that table, so they cannot disagree. */
#ifndef MEMSHIM_CORE_OPTIONS_OPTIONS_H
#define MEMSHIM_CORE_OPTIONS_OPTIONS_H

#include "core/options/size.h"
#include "policies/table.h"

#define OPTION_PREFIX "MEMSHIM_"

/* Each enum is in the same order as the choices in its option's `accepts` string. */
enum { MODE_MANAGE, MODE_OBSERVE, MODE_OFF };
enum { TENSORS_ON, TENSORS_OFF };
enum { CLEAN_PAGES_ON, CLEAN_PAGES_OFF };
enum { VERIFY_ON, VERIFY_OFF };
enum { OVERLAP_VETTED, OVERLAP_OFF };
enum { PROVE_ON, PROVE_OFF };
enum { ADVERTISE_AUTO, ADVERTISE_DEVICE, ADVERTISE_COMBINED };
enum { CGROUP_KEEP, CGROUP_IGNORE };
enum { LOG_SUMMARY, LOG_QUIET, LOG_DEBUG };

enum { OPTION_TEXT_BYTES = 4096 };

/* The value of every option. Each int is the index of a choice: see the enums above, and
 * policies/table.h for `policy`. */
struct options {
    int mode, policy, tensors, clean_pages, verify, overlap, prove, advertise, cgroup, log;
    struct size device_limit, headroom, host_limit, page_size;
    unsigned deadline_ms;
    char vetted[OPTION_TEXT_BYTES];
    char indexed[OPTION_TEXT_BYTES];
    char report[OPTION_TEXT_BYTES];
    char trace[OPTION_TEXT_BYTES];
};

struct option_row {
    const char *name; /* the variable's name without OPTION_PREFIX */
    /* Stores the value of `text` in `field`. Returns false and stores nothing if `text` is
     * invalid. */
    bool (*parse)(const struct option_row *row, const char *text, void *field);
    size_t offset;        /* the offset of the option's field in struct options */
    const char *fallback; /* the default, as text to parse */
    const char *accepts;  /* the valid values in words, or a list of choices such as "on, off" */
    const char *meaning;  /* the help text */
};

extern const struct option_row option_rows[];
extern const size_t option_row_count;

/* Fills `options` from the defaults and then from `environment`, an array like environ. Each bad
 * value or unknown MEMSHIM_ name is reported in one line on stderr and ignored. Returns the number
 * of such errors. */
int options_read(struct options *options, char *const *environment);
/* Returns the index of `text` in a list such as "on, off", ignoring case, or -1 if it is absent. */
int options_find_choice(const char *choices, const char *text);
/* Copies the current value of the choice option `name`, such as "manage" for "MODE", to `out`. */
void options_choice_name(const struct options *options, const char *name, char *out, size_t size);

#endif
