/* Pages PyTorch's expandable segments. PyTorch builds such a segment with the driver's virtual
 * memory calls: it reserves an address range, and then creates and maps physical memory into the
 * range piece by piece. shim/hooks/virtual.c redirects those calls here.
 *
 * The address range is a sparse allocation of the pager, which has no memory at first. A handle
 * from cuMemCreate is "virtual": it is only a record and holds no memory. Mapping a virtual handle
 * backs that part of the range with ordinary pages. This scheme is correct because PyTorch maps
 * each handle once, and releases the handle when it unmaps it. Other programs may alias or remap
 * their handles, so their calls go to the driver. Every function needs the lock. */
#ifndef MEMSHIM_SHIM_CUDA_MEMORY_SEGMENTS_H
#define MEMSHIM_SHIM_CUDA_MEMORY_SEGMENTS_H

#include "core/ranges.h"
#include "shim/cuda/context/streams.h"

struct virtual_handle {
    /* Where the handle is mapped in a sparse allocation; otherwise empty. */
    RANGE_MEMBERS;
    struct virtual_handle *self; /* the value of the program's handle, and the hash key */
    CUmemAllocationProp properties;
    uint64_t size_bytes;
    /* The program has released the handle. The record stays until the handle is unmapped. */
    bool released;
    /* The driver's handle, if segments_realise_unlocking has created one; otherwise 0. */
    CUmemGenericAllocationHandle real;
    UT_hash_handle hh;
};

/* Serves cuMemAddressReserve with a sparse allocation. Returns false if the address range has to
 * come from the driver instead. */
bool segments_reserve_unlocking(CUdeviceptr *address, uint64_t size_bytes, uint64_t alignment);
/* Serves cuMemAddressFree. The range must be a whole sparse allocation with nothing mapped in
 * it. */
CUresult segments_unreserve(uint64_t address, uint64_t size_bytes, enum free_cause cause);

/* Returns the total size of the device's virtual handles that are neither mapped nor realised. */
uint64_t segments_unmapped_bytes(int device);
/* Serves cuMemCreate with a virtual handle. Returns CUDA_ERROR_OUT_OF_MEMORY if the device and the
 * host together lack the room to map it. */
CUresult segments_create_handle_unlocking(CUmemGenericAllocationHandle *handle, uint64_t size_bytes,
                                          const CUmemAllocationProp *properties);
/* Returns the record of a virtual handle, or NULL if the handle is not virtual. */
struct virtual_handle *segments_find(CUmemGenericAllocationHandle handle);
/* Serves cuMemRelease. The caller releases the driver's handle in `real`, if there is one. */
void segments_release(struct virtual_handle *record);
/* If `*handle` is virtual, replaces it with a real handle from the driver, for use outside the
 * pager. Returns CUDA_ERROR_NOT_SUPPORTED if the virtual handle is mapped. */
CUresult segments_realise_unlocking(CUmemGenericAllocationHandle *handle);
/* Serves cuMemMap of a whole virtual handle into a sparse allocation. */
CUresult segments_map_unlocking(struct virtual_handle *record, uint64_t address,
                                uint64_t size_bytes);
/* Sets the range of the mapped virtual handle that contains `address`. Returns false if there is
 * none. */
bool segments_find_mapping(uint64_t address, uint64_t *start, uint64_t *end);
/* Serves cuMemUnmap. The range must consist of whole mappings. */
CUresult segments_unmap_unlocking(uint64_t address, uint64_t size_bytes, enum free_cause cause);

#endif
