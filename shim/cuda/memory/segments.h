/* PyTorch's expandable segments: address ranges that it reserves, and backs piece by piece.
 *
 * A reservation is served from the pager as a sparse allocation, a handle is virtual and holds no
 * memory, and mapping one backs that range with ordinary pages. This is sound because PyTorch
 * maps each handle once and releases it when it unmaps it. Other programs may alias or remap their
 * handles, so theirs go to the driver. Every function needs the lock. */
#ifndef MEMSHIM_SHIM_CUDA_MEMORY_SEGMENTS_H
#define MEMSHIM_SHIM_CUDA_MEMORY_SEGMENTS_H

#include "core/ranges.h"
#include "shim/cuda/context/streams.h"

struct virtual_handle {
    RANGE_MEMBERS;               /* empty until it is mapped in a reservation of ours */
    struct virtual_handle *self; /* its handle, and its key */
    CUmemAllocationProp properties;
    uint64_t size_bytes;
    bool released;
    CUmemGenericAllocationHandle real; /* made only if it is used anywhere else; or 0 */
    UT_hash_handle hh;
};

/* False if the range has to come from the driver. */
bool segments_reserve_unlocking(CUdeviceptr *address, uint64_t size_bytes, uint64_t alignment);
CUresult segments_unreserve(uint64_t address, uint64_t size_bytes, enum free_cause cause);

/* Of handles that have been made and not yet mapped. */
uint64_t segments_unmapped_bytes(int device);
CUresult segments_create_handle_unlocking(CUmemGenericAllocationHandle *handle, uint64_t size_bytes,
                                          const CUmemAllocationProp *properties);
struct virtual_handle *segments_find(CUmemGenericAllocationHandle handle);
void segments_release(struct virtual_handle *record);
/* Replaces a virtual handle by one that the driver knows, for use outside the pager. */
CUresult segments_realise_unlocking(CUmemGenericAllocationHandle *handle);
CUresult segments_map_unlocking(struct virtual_handle *record, uint64_t address,
                                uint64_t size_bytes);
bool segments_find_mapping(uint64_t address, uint64_t *start, uint64_t *end);
CUresult segments_unmap_unlocking(uint64_t address, uint64_t size_bytes, enum free_cause cause);

#endif
