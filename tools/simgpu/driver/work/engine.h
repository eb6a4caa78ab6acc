/* The parts of a card that work queues for: the cores, and one copy engine a direction. */
#ifndef SIMGPU_ENGINE_H
#define SIMGPU_ENGINE_H

#include "sim.h"

enum engine { ENGINE_COMPUTE, ENGINE_TO_HOST, ENGINE_TO_DEVICE, ENGINES };

/* Takes `duration_ns` of the engine's idle time from `start_ns` on; returns when that ends. */
uint64_t engine_occupy(int device, enum engine engine, uint64_t start_ns, double duration_ns);

struct kernel_cost {
    double flops;
    uint64_t device_bytes;
    uint64_t host_bytes; /* counted once for each time they cross the link */
};

uint64_t engine_run_kernel(int device, uint64_t start_ns, struct kernel_cost cost);

#endif
