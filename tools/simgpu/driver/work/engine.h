/* The parts of a card that work queues for: the cores, and PCIe in each direction. */
#ifndef SIMGPU_ENGINE_H
#define SIMGPU_ENGINE_H

#include "sim.h"

enum direction { TO_HOST, TO_DEVICE, DIRECTIONS };

/* Both take the card's idle time from `start_ns` on, and return when they end. */
uint64_t engine_carry(int device, enum direction direction, uint64_t start_ns, uint64_t bytes);

struct kernel_cost {
    double flops;
    uint64_t device_bytes;
    uint64_t host_bytes[DIRECTIONS]; /* counted once for each time they cross PCIe */
};

/* How long the kernel takes with the cores to itself, apart from its bytes on the host. */
double engine_compute_ns(struct kernel_cost cost);
uint64_t engine_run_kernel(int device, uint64_t start_ns, struct kernel_cost cost);

#endif
