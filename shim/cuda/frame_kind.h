/* The properties that a device's frames are made with. The doctor makes its own the same way. */
#ifndef MEMSHIM_SHIM_CUDA_FRAME_KIND_H
#define MEMSHIM_SHIM_CUDA_FRAME_KIND_H

#include "core/gpu.h"
#include "shim/lookup/driver.h"

struct frame_kind {
    CUmemAllocationProp properties[TIERS];
    bool exports_fds;
    bool has_tma; /* which must then be shown to read host frames */
};

struct frame_kind frame_kind_of(int device);
/* The smallest frame that both tiers allow, or 0 if the driver does not say. */
uint64_t frame_granule_bytes(const struct frame_kind *kind);

#endif
