/* Work is timed in the order in which it is demanded, which is not the order in which
 * it would start, so each engine keeps its busy spans and late-comers fill the gaps. */
#include "work/engine.h"
#include "memory/ranges.h"

enum { KEPT_SPANS = 8192, KERNEL_OVERHEAD_NS = 3000 };

static struct ranges busy[MAX_DEVICES][ENGINES];

uint64_t engine_occupy(int device, enum engine engine, uint64_t start_ns, double duration_ns) {
    struct ranges *spans = &busy[device][engine];
    uint64_t time_ns = start_ns;
    for (uint64_t left_ns = (uint64_t)duration_ns; left_ns > 0;) {
        uint64_t end_ns = UINT64_MAX;
        if (ranges_get(spans, time_ns, &end_ns) == 0) {
            end_ns = MIN(end_ns, time_ns + left_ns);
            left_ns -= end_ns - time_ns;
        }
        time_ns = end_ns;
    }
    ranges_set(spans, start_ns, time_ns, 1);
    if (spans->count > KEPT_SPANS) {
        ranges_set(spans, 0, spans->items[KEPT_SPANS / 2].end, 1);
    }
    return time_ns;
}

uint64_t engine_run_kernel(int device, uint64_t start_ns, struct kernel_cost cost) {
    const struct simgpu_profile *card = sim.config.profile;
    double compute_ns = cost.flops / (card->tflops * 1000);
    double memory_ns = (double)cost.device_bytes / card->memory_gbps;
    double link_ns = (double)cost.host_bytes / card->in_place_gbps;
    sim.stats.bytes_in_place += cost.host_bytes;
    return engine_occupy(device, ENGINE_COMPUTE, start_ns,
                         MAX(compute_ns, memory_ns) + KERNEL_OVERHEAD_NS + link_ns);
}
