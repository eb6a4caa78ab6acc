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
    /* The share of its rate that each direction keeps while both are busy. */
    double duplex_share_to_device, duplex_share_to_host;
    double major, minor, multiprocessors, shared_kib;
    double launch_us;
    struct simgpu_cost create, map, set_access, unmap, release;
};

#define SIMGPU_PROFILE_NAMES "rtx4090, rtx5090, h100, h200"
#define SIMGPU_COSTS                                                             \
    5, {71, 0, 101, 115}, {3, 0, 6, 0}, {91, 0.04, 98, 8.8}, {37, 0, 57, 1.2}, { \
        26, 0.4, 0, 23                                                           \
    }

/* These and the H200's rates are as `memshim doctor` measured them on a real one. */
#define SIMGPU_H200_COSTS                                                                          \
    3.2, {7.7, 0, 0, 163}, {4.9, 0, 1.1, 0.02}, {19.5, 0.1, 51.1, 25.5}, {17.6, 0.07, 36.7, 15.9}, \
    {                                                                                              \
        8.3, 0.24, 0, 15.7                                                                         \
    }

static inline const struct simgpu_profile *simgpu_profile_find(const char *name) {
    static const struct simgpu_profile profiles[] = {
        {"rtx4090", "simgpu rtx4090", 24, 150, 900, 25, 20, 0.55, 0.95, 8, 9, 128, 100,
         SIMGPU_COSTS},
        {"rtx5090", "simgpu rtx5090", 32, 190, 1600, 50, 35, 0.9, 0.9, 12, 0, 170, 100,
         SIMGPU_COSTS},
        {"h100", "simgpu h100", 80, 600, 2600, 50, 35, 0.9, 0.9, 9, 0, 132, 228, SIMGPU_COSTS},
        {"h200", "simgpu h200", 139.8, 831, 2346, 55.4, 51.3, 0.94, 0.89, 9, 0, 132, 228,
         SIMGPU_H200_COSTS},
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
    bool is_optional; /* older profiles lack it */
};

/* This name sets the shares of both directions. A saved profile that gives no share at all was
 * modelled with the value below when it was made, and still is. */
#define SIMGPU_BOTH_SHARES "duplex_share"
#define SIMGPU_OLDEST_SHARE 0.85

#define SIMGPU_FIGURE(field, lowest, highest) \
    { #field, offsetof(struct simgpu_profile, field), lowest, highest, false }
#define SIMGPU_SHARE_FIGURE(name, field) \
    { name, offsetof(struct simgpu_profile, field), 0.1, 1, true }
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
        SIMGPU_SHARE_FIGURE(SIMGPU_BOTH_SHARES, duplex_share_to_device),
        SIMGPU_SHARE_FIGURE("duplex_share_to_device", duplex_share_to_device),
        SIMGPU_SHARE_FIGURE("duplex_share_to_host", duplex_share_to_host),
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
