/* Built as libnccl.so.2: it stands for a library that allocates buffers which others will hold. */
#include "tests/support/gpu.h"

__attribute__((visibility("default"))) CUdeviceptr allocate_channel(size_t size_bytes) {
    CUdeviceptr address = 0;
    return cuMemAlloc_v2(&address, size_bytes) == CUDA_SUCCESS ? address : 0;
}

__attribute__((visibility("default"))) bool register_buffer(CUdeviceptr address) {
    CUdeviceptr start = 0;
    return cuMemGetAddressRange_v2(&start, NULL, address) == CUDA_SUCCESS && start == address;
}
