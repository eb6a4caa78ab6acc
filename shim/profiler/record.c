#include "shim/profiler/record.h"
#include "shim/process/host.h"

struct run *record_run(void) {
    ASSERT_LOCKED();
    static struct profile profile;
    static struct run run;
    if (run.profile == NULL) {
        run.options = &process.options;
        run.pager = process.pager;
        run.profile = &profile;
        run.world_size = host_world_size();
        profile.allocated_bytes = &run.allocated.used_bytes;
        compute_start(&run.compute, compute_defaults);
    }
    return &run;
}

void record_holding(uint64_t address, uint64_t size_bytes, enum holding holding, uint16_t model) {
    process_lock();
    profile_note_holding(record_run()->profile, address, size_bytes, holding, model);
    process_unlock();
}
