/* Allocation and freeing of device memory, for the hooks. An allocation comes from the pager where
 * possible, and is otherwise "passed through" to the driver and counted as unmanaged memory
 * (unmanaged.h). The hooks for synchronous, stream-ordered and graph allocations all call
 * memory_allocate, so that the same decisions apply to each. */
#ifndef MEMSHIM_SHIM_CUDA_MEMORY_MEMORY_H
#define MEMSHIM_SHIM_CUDA_MEMORY_MEMORY_H

#include "shim/cuda/context/streams.h"
#include "shim/profiler/profiler.h"

struct pool;

/* Who is asking for memory. If either field is set, the allocation is passed through to the
 * driver. */
struct requester {
    bool is_library; /* NCCL, cuBLAS, cuDNN or a profiler is allocating for its own use. */
    /* The thread is inside a call that submits work, so this is a profiler's callback. */
    bool is_submitting;
};

struct memory_request {
    /* Receives the allocation's address. */
    CUdeviceptr *address;
    uint64_t size_bytes;
    struct requester requester;
    /* Makes the program's own call to the driver, for memory that is passed through. */
    CUresult (*ask_driver)(const struct memory_request *request);
    const void *arguments;           /* the data that ask_driver reads */
    CUstream stream;                 /* for a stream-ordered allocation; else NULL */
    CUmemoryPool pool;               /* NULL for the device's current pool */
    const CUmemLocation *graph_node; /* for an allocation node, its device; else NULL */
};

/* Allocates from the pager or the driver, and returns the result for the program. This function
 * takes the lock itself. */
CUresult memory_allocate(struct memory_request request);
/* Frees one of the pager's allocations. With a tracker, the free is ordered on that tracker's
 * stream. The caller must hold the lock. */
void memory_free(const struct allocation_facts *allocation, const struct tracker *tracker,
                 enum free_cause cause);
/* Returns which limit made the pager refuse an allocation. The caller must hold the lock. */
enum budget_spent memory_budget_spent(int device);
/* Frees the allocations that a destroyed context owned, and stops counting its unmanaged memory.
 * The caller must hold the lock. */
void memory_forget_context(const struct context *context);

#endif
