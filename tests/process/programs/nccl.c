/* A fake NCCL that is built as libnccl.so.2. It stands for a library that allocates buffers which
 * other processes or devices will hold. */
#include "tests/support/gpu.h"

/* Allocates with each of three driver calls. Returns the buffer from cuMemAlloc, or 0 if any call
 * failed. */
__attribute__((visibility("default"))) CUdeviceptr allocate_channel(size_t size_bytes) {
    CUdeviceptr address = 0;
    size_t pitch = 0;
    bool has_all = cuMemAllocAsync(&address, size_bytes / 4, NULL) == CUDA_SUCCESS &&
                   cuMemAllocPitch_v2(&address, &pitch, size_bytes / 8, 2, 4) == CUDA_SUCCESS &&
                   cuMemAlloc_v2(&address, size_bytes / 2) == CUDA_SUCCESS;
    return has_all ? address : 0;
}

__attribute__((visibility("default"))) bool register_buffer(CUdeviceptr address) {
    CUdeviceptr start = 0;
    return cuMemGetAddressRange_v2(&start, NULL, address) == CUDA_SUCCESS && start == address;
}
