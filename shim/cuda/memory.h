/* Allocation as the hooks see it: from the pager where possible, else from the driver. */
#ifndef MEMSHIM_SHIM_CUDA_MEMORY_H
#define MEMSHIM_SHIM_CUDA_MEMORY_H

#include "shim/cuda/streams.h"
#include "shim/profiler/profiler.h"

struct pool;

struct memory_request {
    CUdeviceptr *address;
    uint64_t size_bytes;
    bool passes_through;
    CUstream stream;   /* for a stream-ordered allocation; else NULL */
    CUmemoryPool pool; /* NULL for the device's current one */
};

/* Takes the lock itself. */
CUresult memory_allocate(struct memory_request request);
/* These need the lock. */
void memory_free(const struct allocation_facts *allocation, const struct tracker *tracker);
/* Which one refused the pager more. */
enum budget_spent memory_budget_spent(int device);
void memory_forget_context(const struct context *context);

#endif
