/* Owns the process's single struct run, which holds the allocation profile and everything else that
 * the report is made from. Only shim/profiler and shim/api may include this header. The rest of the
 * shim goes through profiler.h and its sibling headers. */
#ifndef MEMSHIM_SHIM_PROFILER_RECORD_H
#define MEMSHIM_SHIM_PROFILER_RECORD_H

#include "core/profile/analysis/run.h"
#include "shim/process/process.h"

/* Returns the run, and initializes it on the first call. The caller must hold the lock. */
struct run *record_run(void);
/* Records a tensor that the census (python/survey.h) has found in a module or an optimizer. `model`
 * is 1 + the index of a parameter's model, or 0. Call this without the lock. */
void record_holding(uint64_t address, uint64_t size_bytes, enum holding holding, uint16_t model);

#endif
