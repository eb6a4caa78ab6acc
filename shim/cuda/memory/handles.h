/* Accounting for device memory that the program creates with cuMemCreate and that the driver
 * serves, not the pager. Such memory exists until its last handle has been released and its last
 * mapping has been removed, and it is counted as unmanaged memory (unmanaged.h) until then. The
 * hooks report each of the driver's calls here. A handle or an address of any other memory is
 * ignored. Every function needs the lock. */
#ifndef MEMSHIM_SHIM_CUDA_MEMORY_HANDLES_H
#define MEMSHIM_SHIM_CUDA_MEMORY_HANDLES_H

#include "shim/process/process.h"

/* These four functions record a cuMemCreate, cuMemRetainAllocationHandle, cuMemRelease and
 * cuMemMap. */
void handles_created(CUmemGenericAllocationHandle handle, uint64_t size_bytes, int device);
void handles_retained(CUmemGenericAllocationHandle handle, uint64_t address);
void handles_released(CUmemGenericAllocationHandle handle);
void handles_mapped(CUmemGenericAllocationHandle handle, uint64_t address, uint64_t size_bytes);

/* An unmap is recorded in two parts, because cuMemUnmap may fail, and because another thread may
 * map the same addresses as soon as it has succeeded. Before the driver's call, handles_begin_unmap
 * removes the range's mappings and returns them. After the call, handles_end_unmap frees those
 * mappings, or restores them if the call failed. */
struct mapping;
struct mapping *handles_begin_unmap(uint64_t address, uint64_t size_bytes);
void handles_end_unmap(struct mapping *mappings, bool is_unmapped);

#endif
