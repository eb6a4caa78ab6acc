/* The report and the summary. docs/report.md describes the fields. */
#ifndef MEMSHIM_CORE_PROFILE_REPORT_REPORT_H
#define MEMSHIM_CORE_PROFILE_REPORT_REPORT_H

#include "core/profile/analysis/findings.h"
#include "core/profile/report/json.h"

/* Every list in the report has a bound, and together they stay below this. */
#define REPORT_BYTES 2000000

enum { REPORT_SCHEMA_VERSION = 1, REPORT_SITES = 15, REPORT_FRAMES = 12, REPORT_MODULES = 32 };

struct frame_name {
    char library[64];
    char symbol[400]; /* mangled; empty if it has none */
    uint64_t offset;  /* in the library */
};

/* Fills `names` with the frames of the stack that are worth showing, and returns their count. */
typedef size_t name_frames(const struct stack *stack,
                           const struct frame_name *names[REPORT_FRAMES]);

void report_write_json(struct json *json, const struct run *run, name_frames *namer);

/* A count is UINT64_MAX if it is not known. */
struct savings {
    uint64_t checkpoints, offloaded_parameters, bytes;
};

struct savings report_savings(const struct run *run, const struct findings *findings);

#endif
