/* Tells the profile what the program does. */
#ifndef MEMSHIM_SHIM_PROFILER_PROFILER_H
#define MEMSHIM_SHIM_PROFILER_PROFILER_H

#include "shim/cuda/thread.h"
#include "shim/process/process.h"

/* Once, when CUDA starts, and without the lock. */
void profiler_start(void);

/* The rest need the lock. The first two may give it up, to find the call site. */
void profiler_tensor_born(uint64_t address, uint64_t size_bytes);
void profiler_allocated(uint64_t address, uint64_t size_bytes);
void profiler_tensor_freed(uint64_t address);
void profiler_freed(uint64_t address);
void profiler_copy(uint64_t start, uint64_t end, enum tier toward);
/* A library's scratch space, which would pass for a gradient or a weight. */
void profiler_workspace(const void *address);
/* Counts a refused allocation, and explains the first. */
void profiler_refusal(enum budget_spent spent, uint64_t asked_bytes);

/* Returns whether the profile studies it. */
static inline bool profiler_launch(uint32_t signature) {
    struct profile *profile = process.run.profile;
    struct series *series = &profile->buffers.series;
    if (profile->buffers.now.launch >= series->closes_at) {
        struct snapshot now = profile_now(profile);
        series_close(series, run_meters(&process.run), &now);
    }
    bool studies = profile_begin_launch(profile, thread_worker(), signature);
    if (profile->steps_ended != process.run.fed_steps) {
        run_end_step(&process.run);
    }
    return studies;
}

#endif
