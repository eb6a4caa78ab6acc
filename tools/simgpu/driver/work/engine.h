/* The timing model of a card. Work competes for three resources ("engines"): the cores, and each
 * direction of PCIe. Each engine serves one piece of work at a time. Callers say when their work is
 * ready to start, and get back the virtual time at which it ends. */
#ifndef SIMGPU_ENGINE_H
#define SIMGPU_ENGINE_H

#include "sim.h"

enum direction { TO_HOST, TO_DEVICE, DIRECTIONS };

/* Schedules a transfer of `bytes` over PCIe, in the link's idle time from `start_ns` on. Returns
 * the time at which the transfer ends. */
uint64_t engine_carry(int device, enum direction direction, uint64_t start_ns, uint64_t bytes);

struct kernel_cost {
    double flops;
    /* All bytes accessed, which are timed at the rate of device memory. */
    uint64_t device_bytes;
    /* Bytes accessed in place on the host, counted once for each time they cross PCIe. */
    uint64_t host_bytes[DIRECTIONS];
};

/* Returns the kernel's duration on idle cores, not counting the PCIe time of its host bytes. */
double engine_compute_ns(struct kernel_cost cost);
/* Schedules a kernel in the cores' idle time from `start_ns` on, and returns when it ends. */
uint64_t engine_run_kernel(int device, uint64_t start_ns, struct kernel_cost cost);

#endif
