/* The unbounded work that was submitted under pressure, by name. Both functions need the lock. */
#ifndef MEMSHIM_SHIM_PROFILER_BLOCKERS_H
#define MEMSHIM_SHIM_PROFILER_BLOCKERS_H

#include "core/profile/analysis/run.h"

void blockers_count(const char *name);
/* The most frequent first. */
void blockers_list(struct blocker list[RUN_BLOCKERS]);

#endif
