/* Built as libc10_cuda.so: the driver calls of PyTorch's allocator, each from a place of its own.
 */
#ifndef MEMSHIM_TESTS_PROCESS_PROGRAMS_C10_CUDA_H
#define MEMSHIM_TESTS_PROCESS_PROGRAMS_C10_CUDA_H

#include "tests/support/gpu.h"

#pragma GCC visibility push(default)
CUresult torch_allocate(CUdeviceptr *address, size_t size_bytes);
CUresult torch_allocate_uncached(CUdeviceptr *address, size_t size_bytes);
CUresult torch_reserve(CUdeviceptr *address, size_t size_bytes);
CUresult torch_create(CUmemGenericAllocationHandle *handle, size_t size_bytes);
/* Calls at::cuda::graph_pool_handle, which the program must define, and returns its second word. */
uint64_t torch_make_pool(void);

struct pool_id {
    uint64_t words[2];
};
struct pool_id graph_pool_handle(void) __asm__("_ZN2at4cuda17graph_pool_handleEv");
#pragma GCC visibility pop

#endif
