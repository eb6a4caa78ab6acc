/* The cost models ("profiles") of the cards that simgpu simulates. The simulated driver takes its
 * timings from a profile, and the memshim command uses this header to check --simulate and to read
 * saved profiles. docs/simgpu.md gives the source of each figure. */
#ifndef SIMGPU_PROFILES_H
#define SIMGPU_PROFILES_H

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

/* The host time that one virtual memory call takes, for device memory and for host memory. Each is
 * a fixed part plus a part for each MiB. */
struct simgpu_cost {
    double device_us, device_us_per_mib, host_us, host_us_per_mib;
};

struct simgpu_profile {
    const char *name; /* as in SIMGPU_PROFILE and --simulate */
    const char *card; /* what cuDeviceGetName returns */
    double memory_gib;
    double tflops;
    /* Device memory bandwidth. All rates are in GB/s, which equals bytes per nanosecond. */
    double memory_gbps;
    double copy_gbps;     /* of a copy over PCIe */
    double in_place_gbps; /* of a kernel that accesses host memory directly */
    /* The fraction of its rate that each direction of PCIe keeps while both directions are busy. */
    double duplex_share_to_device, duplex_share_to_host;
    /* The compute capability, the number of multiprocessors, and the shared memory of each. */
    double major, minor, multiprocessors, shared_kib;
    double launch_us; /* host time to submit a kernel or a copy */
    struct simgpu_cost create, map, set_access, unmap, release;
};

#define SIMGPU_PROFILE_NAMES "rtx4090, rtx5090, h100, h200"
/* The fields from launch_us to release, for every profile but the H200. */
#define SIMGPU_COSTS                                                             \
    5, {71, 0, 101, 115}, {3, 0, 6, 0}, {91, 0.04, 98, 8.8}, {37, 0, 57, 1.2}, { \
        26, 0.4, 0, 23                                                           \
    }

/* The same fields for the H200. `memshim doctor` measured these costs, and the profile's rates, on
 * a real card. */
#define SIMGPU_H200_COSTS                                                                          \
    3.2, {7.7, 0, 0, 163}, {4.9, 0, 1.1, 0.02}, {19.5, 0.1, 51.1, 25.5}, {17.6, 0.07, 36.7, 15.9}, \
    {                                                                                              \
        8.3, 0.24, 0, 15.7                                                                         \
    }

/* Returns the built-in profile with this name, or NULL. */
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

/* A figure is one numeric field of a profile. SIMGPU_FIGURES and saved profiles set figures by
 * name. */
struct simgpu_figure {
    const char *name;
    size_t offset;          /* of the field in struct simgpu_profile */
    double lowest, highest; /* the accepted range, inclusive */
    bool is_optional;       /* a saved profile may omit the figure */
};

/* The figure named SIMGPU_BOTH_SHARES sets the duplex shares of both directions. A saved profile
 * that gives no share at all gets SIMGPU_OLDEST_SHARE, the value in use when such profiles were
 * saved. */
#define SIMGPU_BOTH_SHARES "duplex_share"
#define SIMGPU_OLDEST_SHARE 0.85

#define SIMGPU_FIGURE(field, lowest, highest) \
    { #field, offsetof(struct simgpu_profile, field), lowest, highest, false }
#define SIMGPU_SHARE_FIGURE(name, field) \
    { name, offsetof(struct simgpu_profile, field), 0.1, 1, true }
#define SIMGPU_COST_FIGURES(call)                                                         \
    SIMGPU_FIGURE(call.device_us, 0, 1e6), SIMGPU_FIGURE(call.device_us_per_mib, 0, 1e6), \
        SIMGPU_FIGURE(call.host_us, 0, 1e6), SIMGPU_FIGURE(call.host_us_per_mib, 0, 1e6)

/* Returns the figure with this index, or NULL if the index is past the last figure. */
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
