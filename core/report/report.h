/* The report and the summary. docs/report.md describes the fields. */
#ifndef MEMSHIM_CORE_REPORT_REPORT_H
#define MEMSHIM_CORE_REPORT_REPORT_H

#include "core/options/options.h"
#include "core/report/json.h"
#include "core/work/manager.h"

enum { REPORT_SCHEMA_VERSION = 1, REPORT_BLOCKERS = 20 };

/* A kind of unbounded work, and how often it was submitted under pressure. */
struct blocker {
    const char *name;
    uint64_t launches;
};

/* What the process boundary knows, beside the manager. */
struct run {
    const struct options *options;
    const char *simulated_profile; /* NULL on a real driver */
    const char *observe_reason;    /* why a run meant to manage only observes, or NULL */
    char card[128];
    int driver_version;
    int pid, rank;
    struct budget allocated, unmanaged, tensors; /* only their use and peak count */
    uint64_t out_of_memory_errors;
    struct blocker blockers[REPORT_BLOCKERS]; /* the most frequent first */
};

void report_write_json(struct json *json, const struct run *run, struct manager *manager);
/* `path` is where the report went, or NULL. */
void report_say_summary(const struct run *run, struct manager *manager, const char *path);

#endif
