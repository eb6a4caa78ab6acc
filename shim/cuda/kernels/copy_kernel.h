/* memshim's own kernel for copying or filling a box of bytes, which has up to three dimensions.
 * Staged copies (shim/cuda/copy/staged_copy.h) and the probe use it. The kernel can access a page
 * whether the page is on the device or on the host. Launching the kernel never blocks the caller,
 * whereas the driver's copies and memsets of host pages may. */
#ifndef MEMSHIM_SHIM_CUDA_KERNELS_COPY_KERNEL_H
#define MEMSHIM_SHIM_CUDA_KERNELS_COPY_KERNEL_H

#include "shim/lookup/driver.h"

/* The address at which a box starts, and the distances between its rows and between its slices. */
struct box_side {
    uint64_t address, pitch_bytes, slice_bytes;
};

struct kernel_copy {
    struct box_side to, from; /* `from` is all 0 for a fill */
    uint64_t width_bytes, height, depth;
    uint32_t pattern; /* for a fill, the value that each aligned 32-bit word gets */
};

/* Both functions load a kernel into the current context, and may wait for that context's work.
 * own_kernel_load takes the PTX of any of memshim's own kernels. */
CUresult own_kernel_load(CUfunction *kernel, const char *ptx, const char *name);
CUresult copy_kernel_load(CUfunction *kernel);
/* Queues the copy or fill on the stream, as one or more launches. The kernel's context must be
 * current. */
CUresult copy_kernel_launch(CUfunction kernel, struct kernel_copy copy, CUstream stream);

#endif
