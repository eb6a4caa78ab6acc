/* PyTorch's expandable segments: address ranges that it reserves, and backs piece by piece.
 *
 * A reservation is served from the cache as a sparse allocation, a handle is only a promise of
 * memory, and mapping one backs that range with ordinary pages. This is sound because PyTorch maps
 * each handle once and releases it when it unmaps it. Other programs may alias or remap their
 * handles, so theirs go to the driver. Every function needs the lock. */
#ifndef MEMSHIM_SHIM_CUDA_SEGMENTS_H
#define MEMSHIM_SHIM_CUDA_SEGMENTS_H

#include "shim/cuda/streams.h"

struct promise {
    struct promise *self; /* its handle, and its key */
    CUmemAllocationProp properties;
    uint64_t size_bytes;
    uint64_t address; /* 0 until it is mapped in a reservation of ours */
    bool released;
    CUmemGenericAllocationHandle real; /* made only if it is used anywhere else; or 0 */
    UT_hash_handle hh, by_address;
};

/* False if the range has to come from the driver. */
bool segments_reserve(CUdeviceptr *address, uint64_t size_bytes, uint64_t alignment);
CUresult segments_unreserve(uint64_t address, uint64_t size_bytes);

CUresult segments_promise(CUmemGenericAllocationHandle *handle, uint64_t size_bytes,
                          const CUmemAllocationProp *properties);
struct promise *segments_find(CUmemGenericAllocationHandle handle);
void segments_release(struct promise *promise);
/* Gives the promise a real handle, for use outside the cache. */
CUresult segments_realise(struct promise *promise);

CUresult segments_map(struct promise *promise, uint64_t address, uint64_t size_bytes);
CUresult segments_unmap(uint64_t address, uint64_t size_bytes);

#endif
