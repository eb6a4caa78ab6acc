/* Device memory that the program makes with cuMemCreate and that is passed through. It lives, and
 * is counted, until its last reference has been released and its last mapping is gone. A handle or
 * an address that is not such memory is ignored. Every function needs the lock. */
#ifndef MEMSHIM_SHIM_CUDA_MEMORY_HANDLES_H
#define MEMSHIM_SHIM_CUDA_MEMORY_HANDLES_H

#include "shim/process/process.h"

void handles_created(CUmemGenericAllocationHandle handle, uint64_t size_bytes, int device);
void handles_retained(CUmemGenericAllocationHandle handle, uint64_t address);
void handles_released(CUmemGenericAllocationHandle handle);
void handles_mapped(CUmemGenericAllocationHandle handle, uint64_t address, uint64_t size_bytes);

/* An unmap is in two steps, since it may fail, and another thread may map the addresses as soon as
 * it has not. The first returns what the second takes. */
struct mapping;
struct mapping *handles_begin_unmap(uint64_t address, uint64_t size_bytes);
void handles_end_unmap(struct mapping *mappings, bool is_unmapped);

#endif
