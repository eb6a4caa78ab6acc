/* The cuMemCreate properties of a device's frames, and the access that is granted to the frames. A
 * frame is the physical device or host memory that is mapped under a page. The probe chooses the
 * properties, and both the shim and `memshim doctor` create their frames with them. */
#ifndef MEMSHIM_SHIM_CUDA_PROBE_FRAME_KIND_H
#define MEMSHIM_SHIM_CUDA_PROBE_FRAME_KIND_H

#include "shim/lookup/driver.h"

enum { MOST_HOST_PLACES = 16 };

/* One location that frames can be created in: the device, a host NUMA node, or any host memory. */
struct frame_place {
    CUmemAllocationProp properties;
    /* The CPU is given access to the frame too. A driver may do a copy on the CPU, which then needs
     * access to a host frame. */
    bool grants_cpu;
};

/* The places that one device's frames can be created in. */
struct frame_kind {
    struct frame_place device;
    struct frame_place hosts[MOST_HOST_PLACES]; /* in order of preference */
    size_t host_count;
};

/* Returns whether the device frames can be exported as file descriptors, which IPC needs. */
static inline bool frame_kind_exports_fds(const struct frame_kind *kind) {
    return kind->device.properties.requestedHandleTypes != CU_MEM_HANDLE_TYPE_NONE;
}

/* Returns the place's allocation granularity, which is the smallest frame size, or 0 on failure. */
uint64_t frame_granule_bytes(const struct frame_place *place);
/* Returns the smallest frame size that every place allows, or 0 on failure. */
uint64_t frame_kind_granule_bytes(const struct frame_kind *kind);
/* Grants read and write access to a mapped range. `devices` has a bit for each device that gets
 * access. The CPU gets access too if the place has `grants_cpu`. With a NULL place, the CPU's
 * access does not change. */
CUresult frame_grant(const struct frame_place *place, uint32_t devices, uint64_t address,
                     uint64_t size_bytes);

#endif
