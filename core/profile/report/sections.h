/* The parts of the report that explain the run. Each writes one or more top-level fields. */
#ifndef MEMSHIM_CORE_PROFILE_REPORT_SECTIONS_H
#define MEMSHIM_CORE_PROFILE_REPORT_SECTIONS_H

#include "core/profile/analysis/findings.h"
#include "core/profile/report/report.h"

/* What filled the memory: roles, call sites, names, the timeline, and a refused allocation. */
void sections_write_memory(struct json *json, const struct run *run,
                           const struct findings *findings, name_frames *namer);
/* What to do about it: the cost, ZeRO, layers, other limits, the compute manager and advice. */
void sections_write_plans(struct json *json, const struct run *run,
                          const struct findings *findings);

#endif
