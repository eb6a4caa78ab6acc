/* Built as libc10_cuda.so: the driver calls of PyTorch's allocator, and as much of Python as it
 * takes to reach torch._C._cuda_emptyCache. */
#ifndef MEMSHIM_TESTS_PROCESS_PROGRAMS_C10_CUDA_H
#define MEMSHIM_TESTS_PROCESS_PROGRAMS_C10_CUDA_H

#include "tests/support/gpu.h"

#pragma GCC visibility push(default)
CUresult torch_allocate(CUdeviceptr *address, size_t size_bytes);
CUresult torch_reserve(CUdeviceptr *address, size_t size_bytes);
CUresult torch_create(CUmemGenericAllocationHandle *handle, size_t size_bytes);
CUresult torch_ask_memory(size_t *free_bytes, size_t *total_bytes);

/* Python is running once a test has set this. */
extern void (*torch_empty_cache)(void);
void torch_hold_gil(bool holds);
#pragma GCC visibility pop

#endif
