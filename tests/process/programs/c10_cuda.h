/* A fake of PyTorch's libc10_cuda.so, which is built under that name. The shim recognises PyTorch's
 * allocator by the library that a driver call comes from, so tests make those calls through this
 * one. The library also exports as much of Python's C API as the shim needs to call
 * torch._C._cuda_emptyCache. */
#ifndef MEMSHIM_TESTS_PROCESS_PROGRAMS_C10_CUDA_H
#define MEMSHIM_TESTS_PROCESS_PROGRAMS_C10_CUDA_H

#include "tests/support/gpu.h"

#pragma GCC visibility push(default)
/* These call cuMemAlloc, cuMemAddressReserve, cuMemCreate (on device 0) and cuMemGetInfo, in that
 * order, and return the driver's result. */
CUresult torch_allocate(CUdeviceptr *address, size_t size_bytes);
CUresult torch_reserve(CUdeviceptr *address, size_t size_bytes);
CUresult torch_create(CUmemGenericAllocationHandle *handle, size_t size_bytes);
CUresult torch_ask_memory(size_t *free_bytes, size_t *total_bytes);

/* The function that stands in for _cuda_emptyCache. While it is NULL, Python counts as not
 * initialised. */
extern void (*torch_empty_cache)(void);
/* Takes or releases the fake GIL for the calling thread. */
void torch_hold_gil(bool holds);
#pragma GCC visibility pop

#endif
