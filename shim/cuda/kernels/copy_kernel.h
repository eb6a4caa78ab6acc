/* A kernel that copies or fills a box of bytes. It reaches a page wherever that is, and a launch
 * never blocks the host, which the driver's own copies and memsets of host pages may do. */
#ifndef MEMSHIM_SHIM_CUDA_KERNELS_COPY_KERNEL_H
#define MEMSHIM_SHIM_CUDA_KERNELS_COPY_KERNEL_H

#include "shim/lookup/driver.h"

/* Where a box starts, and how far apart its rows and its slices are. */
struct box_side {
    uint64_t address, pitch_bytes, slice_bytes;
};

struct kernel_copy {
    struct box_side to, from; /* `from` is all 0 for a fill */
    uint64_t width_bytes, height, depth;
    uint32_t pattern; /* of a fill: what each aligned word becomes */
};

/* Both functions load a kernel into the current context, and may wait for that context's work.
 * own_kernel_load takes the PTX of any of memshim's own kernels. */
CUresult own_kernel_load(CUfunction *kernel, const char *ptx, const char *name);
CUresult copy_kernel_load(CUfunction *kernel);
/* The kernel's context must be current. */
CUresult copy_kernel_launch(CUfunction kernel, struct kernel_copy copy, CUstream stream);

#endif
