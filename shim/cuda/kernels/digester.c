#include "shim/cuda/kernels/digester.h"
#include "shim/process/process.h"

struct digester_memory {
    struct digest_key key;
    struct digest slots[]; /* room for the digests of DIGEST_SLOTS pages */
};

/* With unified addressing, pinned memory has the same address on the device. */
void digester_prepare(struct digester *digester, uint64_t page_bytes) {
    void *pinned = NULL;
    size_t slots_bytes = DIGEST_SLOTS * (page_bytes / DIGEST_PIECE_BYTES) * sizeof(struct digest);
    if (digester->kernel != NULL && !process_may_ruin_capture() &&
        REAL(cuMemAlloc_v2)(&digester->key, sizeof(struct digest_key)) == CUDA_SUCCESS &&
        REAL(cuMemHostAlloc)(&pinned, sizeof(struct digester_memory) + slots_bytes,
                             CU_MEMHOSTALLOC_DEVICEMAP) == CUDA_SUCCESS) {
        digester->pinned = pinned;
        digester->pinned->key = *digest_kernel_key();
    }
}

const struct digest *digester_queue(struct digester *digester, CUstream stream,
                                    const struct digest_job *jobs, size_t count,
                                    uint64_t page_bytes) {
    struct digester_memory *pinned = digester->pinned;
    if (pinned != NULL && !digester->has_sent_key) {
        digester->has_sent_key =
            REAL(cuMemcpyHtoDAsync_v2)(digester->key, &pinned->key, sizeof pinned->key, stream) ==
            CUDA_SUCCESS;
    }
    if (!digester->has_sent_key) {
        return NULL;
    }
    return digest_kernel_launch(digester->kernel, jobs, count, page_bytes, digester->key,
                                pinned->slots, stream) == CUDA_SUCCESS
               ? pinned->slots
               : NULL;
}
