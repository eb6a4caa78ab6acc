#include "tests/process/programs/c10_cuda.h"

/* Keeps each call from being a jump, and each function from being merged with another. */
static _Thread_local volatile CUresult results[4];

CUresult torch_allocate(CUdeviceptr *address, size_t size_bytes) {
    return results[0] = cuMemAlloc_v2(address, size_bytes);
}

CUresult torch_allocate_uncached(CUdeviceptr *address, size_t size_bytes) {
    return results[1] = cuMemAlloc_v2(address, size_bytes);
}

CUresult torch_reserve(CUdeviceptr *address, size_t size_bytes) {
    return results[2] = cuMemAddressReserve(address, size_bytes, 0, 0, 0);
}

CUresult torch_create(CUmemGenericAllocationHandle *handle, size_t size_bytes) {
    return results[3] = cuMemCreate(handle, size_bytes, &DEVICE_FRAME, 0);
}

uint64_t torch_make_pool(void) {
    return graph_pool_handle().words[1];
}
