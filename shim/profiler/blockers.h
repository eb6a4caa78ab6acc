/* Counts the kinds of work that keep moves from overlapping. A record is never freed. */
#ifndef MEMSHIM_SHIM_PROFILER_BLOCKERS_H
#define MEMSHIM_SHIM_PROFILER_BLOCKERS_H

#include "core/profile/analysis/run.h"

/* These need the lock. The first returns the record if it is new. */
struct blocker *blockers_count(const char *name, const char *reason);
/* Gives the reason to one that has been counted, and has none yet. */
void blockers_explain(const char *name, const char *reason);
/* The most frequent first. */
void blockers_list(struct blocker list[RUN_BLOCKERS]);

/* Notes the libraries on this thread's stack, one of which has the kernel's code for `memshim vet`.
 * Call it without the lock. */
void blockers_find_libraries(struct blocker *blocker);

#endif
