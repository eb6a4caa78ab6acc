/* The cards that simgpu models. docs/simgpu.md gives the source of each figure. */
#ifndef SIMGPU_PROFILES_H
#define SIMGPU_PROFILES_H

#include <stdint.h>
#include <string.h>

struct simgpu_profile {
    const char *name;
    const char *card;
    uint64_t memory_gib;
    double tflops;
    double memory_gbps; /* GB/s, which is also bytes a nanosecond */
    double copy_gbps;
    double in_place_gbps;
    int major, minor, multiprocessors, shared_kib;
};

#define SIMGPU_PROFILE_NAMES "rtx4090, h100"

static inline const struct simgpu_profile *simgpu_profile_find(const char *name) {
    static const struct simgpu_profile profiles[] = {
        {"rtx4090", "simgpu rtx4090", 24, 150, 900, 25, 20, 8, 9, 128, 100},
        {"h100", "simgpu h100", 80, 600, 2600, 50, 35, 9, 0, 132, 228},
    };
    for (size_t i = 0; i < sizeof profiles / sizeof *profiles; i++) {
        if (strcmp(profiles[i].name, name) == 0) {
            return &profiles[i];
        }
    }
    return NULL;
}

#endif
