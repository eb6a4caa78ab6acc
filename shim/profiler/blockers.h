/* Counts *blockers* for the report and for `memshim top`. A blocker is a kernel or a driver call
 * whose work is unbounded: the work may touch any page, so no page can move while it runs. Blockers
 * are counted by name, and only while the job does not fit. Their records are never freed.
 *
 * Every function except blockers_find_libraries needs the lock. */
#ifndef MEMSHIM_SHIM_PROFILER_BLOCKERS_H
#define MEMSHIM_SHIM_PROFILER_BLOCKERS_H

#include "core/profile/analysis/run.h"

/* Counts one launch of the blocker. `reason` says why its work is unbounded, and may be NULL.
 * Returns the record if this call created it, and NULL otherwise. */
struct blocker *blockers_count(const char *name, const char *reason);
/* Sets the reason of a blocker that has already been counted, unless the blocker has a reason. */
void blockers_explain(const char *name, const char *reason);
/* Fills `list` with the blockers that were launched most often, in descending order. Entries that
 * are left over are zeroed. */
void blockers_list(struct blocker list[RUN_BLOCKERS]);

/* Records in `blocker` the libraries on the calling thread's stack. One of them should contain the
 * kernel's code, which `memshim vet` needs. Call this from the launch's hook, without the lock. */
void blockers_find_libraries(struct blocker *blocker);

#endif
