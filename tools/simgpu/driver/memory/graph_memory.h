/* Graphs' allocation and free nodes.
 *
 * An allocation's address is fixed when its node is made, but it can be touched only from when that
 * node runs until a free does. The card is charged at the launch, and keeps the memory for graphs
 * until it is trimmed. */
#ifndef SIMGPU_GRAPH_MEMORY_H
#define SIMGPU_GRAPH_MEMORY_H

#include "work/queue.h"

CUresult graph_memory_allocation_op(struct op **created, CUdeviceptr *address, uint64_t size_bytes,
                                    int device, uint32_t peers);
/* `is_now` says that it goes to a stream, and not into a graph. */
CUresult graph_memory_free_op(struct op **created, CUdeviceptr address, bool is_now);
CUresult graph_memory_free_now(CUdeviceptr address);

bool graph_memory_is_op(const struct op *op);
/* Finds the memory for a launch of these ops. */
CUresult graph_memory_admit(struct op *const *ops, size_t count, bool frees_first);

#endif
