/* The allocation and free nodes of CUDA graphs.
 *
 * An allocation gets its address when its node is created. Work may access the allocation only
 * after that node has run and before it is freed. The card's memory is charged when the graph is
 * launched, and stays charged after the free, for other graphs to use, until
 * cuDeviceGraphMemTrim. */
#ifndef SIMGPU_GRAPH_MEMORY_H
#define SIMGPU_GRAPH_MEMORY_H

#include "work/queue.h"

/* Creates the op for an allocation node, and returns the allocation's address in `address`. `peers`
 * has a bit for each other device that may access the memory. */
CUresult graph_memory_allocation_op(struct op **created, CUdeviceptr *address, uint64_t size_bytes,
                                    int device, uint32_t peers);
/* Creates an op that frees a graph's allocation. `is_now` is true if the op will be submitted
 * straight to a stream, and false if it will become a graph node. */
CUresult graph_memory_free_op(struct op **created, CUdeviceptr address, bool is_now);
/* Frees a graph's allocation at once, for cuMemFree. */
CUresult graph_memory_free_now(CUdeviceptr address);

/* Returns whether the op is an allocation or a free from this module. */
bool graph_memory_is_op(const struct op *op);
/* Charges the card for one launch of a graph's ops. Fails, and leaves every allocation as it was,
 * if the card is full or if an op would allocate or free twice. `frees_first` means
 * CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH, which allows allocating again with no free. */
CUresult graph_memory_admit(struct op *const *ops, size_t count, bool frees_first);

#endif
