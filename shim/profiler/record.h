/* The record of this run, for the profiler itself and for the functions of memshim.h. */
#ifndef MEMSHIM_SHIM_PROFILER_RECORD_H
#define MEMSHIM_SHIM_PROFILER_RECORD_H

#include "core/profile/analysis/run.h"
#include "shim/process/process.h"

/* It needs the lock. */
struct run *record_run(void);
/* For the census. It takes the lock itself. */
void record_holding(uint64_t address, uint64_t size_bytes, enum holding holding, uint16_t model);

#endif
