/* Allocation of device memory outside the virtual memory API, shared by cuMemAlloc (alloc.c) and
 * the stream-ordered allocator (pool.c). */
#ifndef SIMGPU_ALLOC_H
#define SIMGPU_ALLOC_H

#include "memory/space.h"

/* Allocates memory on `device` and maps it at a new address. Returns CUDA_ERROR_OUT_OF_MEMORY if
 * the card is full, and CUDA_ERROR_INVALID_VALUE for a size of 0. */
CUresult alloc_device(struct mapping **created, uint64_t size_bytes, enum mapping_kind kind,
                      int device);
/* Frees the allocation at once, and updates the statistics of its pool if it has one. */
void pool_free(struct mapping *mapping);

#endif
