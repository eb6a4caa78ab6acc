/* The parts of the report that report.c leaves to memory.c and plans.c. Each function writes
 * several top-level fields into the report's open JSON object. */
#ifndef MEMSHIM_CORE_PROFILE_REPORT_SECTIONS_H
#define MEMSHIM_CORE_PROFILE_REPORT_SECTIONS_H

#include "core/profile/analysis/findings.h"
#include "core/profile/report/report.h"

/* Writes what filled the memory: roles, a refused allocation, models, modules, call sites, named
 * buffers and the timeline. */
void sections_write_memory(struct json *json, const struct run *run,
                           const struct findings *findings, name_frames *namer);
/* Writes what to change: the advice, offload's cost, the compute manager's result, the traffic at
 * other limits, the layers and the ZeRO stages. */
void sections_write_plans(struct json *json, const struct run *run,
                          const struct findings *findings);

#endif
