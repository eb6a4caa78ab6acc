/* Allocation as the hooks see it: from the pager where possible, else from the driver. Every route
 * to an allocation comes through here, so that each gets the same decisions. */
#ifndef MEMSHIM_SHIM_CUDA_MEMORY_MEMORY_H
#define MEMSHIM_SHIM_CUDA_MEMORY_MEMORY_H

#include "shim/cuda/context/streams.h"
#include "shim/profiler/profiler.h"

struct pool;

/* Who asks for memory. If either field is set, the allocation is passed through to the driver. */
struct requester {
    bool is_library; /* NCCL, cuBLAS, cuDNN or a profiler is allocating for its own use. */
    /* The thread is inside a call that submits work, so this is a profiler's callback. */
    bool is_submitting;
};

struct memory_request {
    CUdeviceptr *address;
    uint64_t size_bytes;
    struct requester requester;
    /* Makes the program's own call to the driver, for memory that is passed through. */
    CUresult (*ask_driver)(const struct memory_request *request);
    const void *arguments;           /* for that function */
    CUstream stream;                 /* for a stream-ordered allocation; else NULL */
    CUmemoryPool pool;               /* NULL for the device's current one */
    const CUmemLocation *graph_node; /* for an allocation node, its device; else NULL */
};

/* Takes the lock itself. */
CUresult memory_allocate(struct memory_request request);
/* These need the lock. */
void memory_free(const struct allocation_facts *allocation, const struct tracker *tracker,
                 enum free_cause cause);
/* Which one refused the pager more. */
enum budget_spent memory_budget_spent(int device);
void memory_forget_context(const struct context *context);

#endif
