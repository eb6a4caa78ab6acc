/* The resources that one context needs to run the digest kernel (digest_kernel.h) for the pager:
 * the loaded kernel, a copy of the key on the device, and pinned memory that the kernel writes its
 * digests to. The driver frees all of them when the context is destroyed. */
#ifndef MEMSHIM_SHIM_CUDA_KERNELS_DIGESTER_H
#define MEMSHIM_SHIM_CUDA_KERNELS_DIGESTER_H

#include "shim/cuda/kernels/digest_kernel.h"

/* Initialise it with {0}, and then load `kernel` with digest_kernel_load. */
struct digester {
    CUfunction kernel;
    CUdeviceptr key;
    struct digester_memory *pinned; /* NULL until digester_prepare has succeeded */
    /* The copy of the key to the device has been queued. */
    bool has_sent_key;
};

/* Allocates the key and the slots for digests, if the kernel is loaded. After a failure,
 * digester_queue always returns NULL. Allocating may wait for the context's work, so call this
 * function before there is any work. The context must be current. */
void digester_prepare(struct digester *digester, uint64_t page_bytes);
/* Queues one launch for all the jobs, and returns the array of slots or NULL on failure (see
 * `digest` in core/gpu.h). The stream must be the same on every call, since the first call queues
 * the key's copy on it. The stream's context must be current. */
const struct digest *digester_queue(struct digester *digester, CUstream stream,
                                    const struct digest_job *jobs, size_t count,
                                    uint64_t page_bytes);

#endif
