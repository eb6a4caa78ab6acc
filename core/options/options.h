/* The MEMSHIM_ variables. One table drives parsing, defaults, flags, help and the manual. */
#ifndef MEMSHIM_CORE_OPTIONS_OPTIONS_H
#define MEMSHIM_CORE_OPTIONS_OPTIONS_H

#include "core/options/size.h"
#include "policies/table.h"

#define OPTION_PREFIX "MEMSHIM_"

/* Each enum follows the order of its option's choices. */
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
    const char *name; /* without the prefix */
    bool (*parse)(const struct option_row *row, const char *text, void *field);
    size_t offset;
    const char *fallback;
    const char *accepts; /* for a choice, the choices with ", " between them */
    const char *meaning;
};

extern const struct option_row option_rows[];
extern const size_t option_row_count;

/* Says one line for each bad value or unknown name, keeps its default, and returns their count. */
int options_read(struct options *options, char *const *environment);
/* The position of `text` in a list such as "on, off", or -1. */
int options_find_choice(const char *choices, const char *text);
/* Copies the name of a choice option's value. */
void options_choice_name(const struct options *options, const char *name, char *out, size_t size);

#endif
