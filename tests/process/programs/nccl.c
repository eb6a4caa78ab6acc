/* Built as libnccl.so.2: it stands for a library that allocates buffers which others will hold. */
#include "tests/support/gpu.h"

__attribute__((visibility("default"))) CUdeviceptr allocate_channel(size_t size_bytes) {
    CUdeviceptr address = 0;
    return cuMemAlloc_v2(&address, size_bytes) == CUDA_SUCCESS ? address : 0;
}
