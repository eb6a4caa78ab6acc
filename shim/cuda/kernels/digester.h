/* What one context needs to digest pages: the kernel, its key on the device, and pinned memory that
 * the kernel writes its digests to. The driver frees all of it with the context. */
#ifndef MEMSHIM_SHIM_CUDA_KERNELS_DIGESTER_H
#define MEMSHIM_SHIM_CUDA_KERNELS_DIGESTER_H

#include "shim/cuda/kernels/digest_kernel.h"

/* Start with {0}, and load the kernel into it. */
struct digester {
    CUfunction kernel;
    CUdeviceptr key;
    struct digester_memory *pinned; /* NULL until digester_prepare has succeeded */
    bool has_sent_key;
};

/* Allocates the key and the slots. Allocating may wait for the context's work, so call this before
 * there is any work. The context must be current. */
void digester_prepare(struct digester *digester, uint64_t page_bytes);
/* As `digest` in core/gpu.h. The stream must be the same each time, and its context current. */
const struct digest *digester_queue(struct digester *digester, CUstream stream,
                                    const struct digest_job *jobs, size_t count,
                                    uint64_t page_bytes);

#endif
