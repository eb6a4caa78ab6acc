/* The cards that simgpu models. docs/simgpu.md gives the source of each figure. */
#ifndef SIMGPU_PROFILES_H
#define SIMGPU_PROFILES_H

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

/* What a call costs the host, on a frame of each kind. */
struct simgpu_cost {
    double device_us, device_us_per_mib, host_us, host_us_per_mib;
};

struct simgpu_profile {
    const char *name;
    const char *card;
    double memory_gib;
    double tflops;
    double memory_gbps; /* GB/s, which is also bytes a nanosecond */
    double copy_gbps;
    double in_place_gbps;
    double duplex_share; /* of its rate that each direction keeps while both are busy */
    double major, minor, multiprocessors, shared_kib;
    double launch_us;
    struct simgpu_cost create, map, set_access, unmap, release;
};

#define SIMGPU_PROFILE_NAMES "rtx4090, h100"
#define SIMGPU_COSTS                                                             \
    5, {71, 0, 101, 115}, {3, 0, 6, 0}, {91, 0.04, 98, 8.8}, {37, 0, 57, 1.2}, { \
        26, 0.4, 0, 23                                                           \
    }

static inline const struct simgpu_profile *simgpu_profile_find(const char *name) {
    static const struct simgpu_profile profiles[] = {
        {"rtx4090", "simgpu rtx4090", 24, 150, 900, 25, 20, 0.85, 8, 9, 128, 100, SIMGPU_COSTS},
        {"h100", "simgpu h100", 80, 600, 2600, 50, 35, 0.85, 9, 0, 132, 228, SIMGPU_COSTS},
    };
    for (size_t i = 0; i < sizeof profiles / sizeof *profiles; i++) {
        if (strcmp(profiles[i].name, name) == 0) {
            return &profiles[i];
        }
    }
    return NULL;
}

/* A profile's figures by name, as SIMGPU_FIGURES and a saved profile give them. */
struct simgpu_figure {
    const char *name;
    size_t offset;
    double lowest, highest;
    bool is_optional; /* older profiles lack it, and get the built-in cards' value */
};

#define SIMGPU_FIGURE(field, lowest, highest) \
    { #field, offsetof(struct simgpu_profile, field), lowest, highest, false }
#define SIMGPU_COST_FIGURES(call)                                                         \
    SIMGPU_FIGURE(call.device_us, 0, 1e6), SIMGPU_FIGURE(call.device_us_per_mib, 0, 1e6), \
        SIMGPU_FIGURE(call.host_us, 0, 1e6), SIMGPU_FIGURE(call.host_us_per_mib, 0, 1e6)

/* NULL past the last. */
static inline const struct simgpu_figure *simgpu_figure_at(size_t index) {
    static const struct simgpu_figure figures[] = {
        SIMGPU_FIGURE(memory_gib, 0.0078, 4096),
        SIMGPU_FIGURE(tflops, 0.001, 1e6),
        SIMGPU_FIGURE(memory_gbps, 0.001, 1e6),
        SIMGPU_FIGURE(copy_gbps, 0.001, 1e6),
        SIMGPU_FIGURE(in_place_gbps, 0.001, 1e6),
        {"duplex_share", offsetof(struct simgpu_profile, duplex_share), 0.1, 1, true},
        SIMGPU_FIGURE(major, 5, 99),
        SIMGPU_FIGURE(minor, 0, 9),
        SIMGPU_FIGURE(multiprocessors, 1, 4096),
        SIMGPU_FIGURE(shared_kib, 16, 4096),
        SIMGPU_FIGURE(launch_us, 0, 1e6),
        SIMGPU_COST_FIGURES(create),
        SIMGPU_COST_FIGURES(map),
        SIMGPU_COST_FIGURES(set_access),
        SIMGPU_COST_FIGURES(unmap),
        SIMGPU_COST_FIGURES(release),
    };
    return index < sizeof figures / sizeof *figures ? &figures[index] : NULL;
}

#endif
