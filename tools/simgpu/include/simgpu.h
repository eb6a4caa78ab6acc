/* What simgpu's libcuda.so.1 offers beyond cuda.h: controls for tests and the
 * notes that the runtime stand-in passes down. The shim uses none of it. */
#ifndef SIMGPU_H
#define SIMGPU_H

#include <stdbool.h>
#include <stdint.h>

struct simgpu_stats {
    uint64_t clock_ns;
    uint64_t calls;              /* driver calls that failure injection could have hit */
    uint64_t device_bytes;       /* in use on all cards, contexts and modules included */
    uint64_t device_frame_bytes; /* made by cuMemCreate */
    uint64_t host_frame_bytes;
    uint64_t peak_device_frame_bytes;
    uint64_t peak_host_frame_bytes;
    uint64_t bytes_to_host; /* by the copy engines */
    uint64_t bytes_to_device;
    uint64_t bytes_in_place; /* touched by kernels on host pages */
    uint64_t unmaps;
    uint64_t events; /* not yet destroyed */
    uint64_t injected_failures;
};

enum { SIMGPU_UUID_BYTES = 41 };

struct simgpu_card {
    const char *name;
    char uuid[SIMGPU_UUID_BYTES];
    uint64_t total_bytes, used_bytes;
};

#pragma GCC visibility push(default)

/* For NVML, which sees every card whatever CUDA_VISIBLE_DEVICES says. False past the last. */
bool simgpu_describe_card(int card, struct simgpu_card *description);

struct simgpu_stats simgpu_stats(void);

/* After `skip` more calls named `call` ("*" for any), the next `count` return `error`. */
void simgpu_fail(const char *call, uint64_t skip, uint64_t count, int error);

/* The name of the call that last failed so; empty if none has. */
const char *simgpu_failed_call(void);

/* Another process takes `bytes` of a card, or gives them back if negative. */
bool simgpu_take_memory(int device, int64_t bytes);

/* A tensor was allocated (positive size) or freed (negative size). */
void simgpu_note_tensor(uint64_t address, int64_t size_bytes);

#pragma GCC visibility pop

#endif
