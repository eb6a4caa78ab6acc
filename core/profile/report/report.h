/* Writes the JSON report of a run, which `memshim report` later displays. The report may be written
 * from a signal handler, so nothing here allocates. docs/report.md describes the fields. */
#ifndef MEMSHIM_CORE_PROFILE_REPORT_REPORT_H
#define MEMSHIM_CORE_PROFILE_REPORT_REPORT_H

#include "core/profile/analysis/findings.h"
#include "core/profile/report/json.h"

/* The size of the report's buffer. Every list in the report has a bound, and together they stay
 * below this size. */
#define REPORT_BYTES 2000000

enum { REPORT_SCHEMA_VERSION = 1, REPORT_SITES = 15, REPORT_FRAMES = 12, REPORT_MODULES = 32 };

/* The description of one native stack frame. */
struct frame_name {
    char library[64];
    char symbol[400]; /* mangled; empty if the stack frame has no symbol */
    /* The address's offset within the library, or the whole address if `library` is empty. */
    uint64_t offset;
};

/* Fills `names` with the stack frames that are worth showing, and returns their count. The shim
 * supplies this function, since only the shim looks up symbols. */
typedef size_t name_frames(const struct stack *stack,
                           const struct frame_name *names[REPORT_FRAMES]);

void report_write_json(struct json *json, const struct run *run, name_frames *namer);

/* What offload has saved, for the report and the API. The two counts are of the program's API
 * calls, or without any, of the activations and parameters that memshim evicted itself. A count is
 * UINT64_MAX if it is not known. `bytes` is the device memory saved. */
struct savings {
    uint64_t checkpoints, offloaded_parameters, bytes;
};

struct savings report_savings(const struct run *run, const struct findings *findings);

#endif
