/* The properties that a device's frames are made with, and who is given access to them. The probe
 * chooses them, and the doctor makes its own frames the same way. */
#ifndef MEMSHIM_SHIM_CUDA_PROBE_FRAME_KIND_H
#define MEMSHIM_SHIM_CUDA_PROBE_FRAME_KIND_H

#include "shim/lookup/driver.h"

enum { MOST_HOST_PLACES = 16 };

/* Where a frame is. A driver may copy on the CPU, which then needs access to a host frame. */
struct frame_place {
    CUmemAllocationProp properties;
    bool grants_cpu;
};

struct frame_kind {
    struct frame_place device;
    struct frame_place hosts[MOST_HOST_PLACES]; /* the best first */
    size_t host_count;
};

static inline bool frame_kind_exports_fds(const struct frame_kind *kind) {
    return kind->device.properties.requestedHandleTypes != CU_MEM_HANDLE_TYPE_NONE;
}

/* The smallest frame, or 0 if the driver does not say. */
uint64_t frame_granule_bytes(const struct frame_place *place);
/* The smallest that every place allows. */
uint64_t frame_kind_granule_bytes(const struct frame_kind *kind);
/* `devices` has a bit for each. With a NULL place, the CPU's access stays as it is. */
CUresult frame_grant(const struct frame_place *place, uint32_t devices, uint64_t address,
                     uint64_t size_bytes);

#endif
