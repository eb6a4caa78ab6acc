/* PyTorch's caching allocator, as far as its calls show it.
 *
 * It keeps the memory of freed tensors until an allocation fails, and under memshim none fails
 * until the host is full. So when an allocation would push that cache to the host, the allocation
 * gets pages that pin nothing yet. Before the thread's next launch, memshim has PyTorch empty its
 * cache (flush.h), and those pages then take the frames that came free (rule 9).
 *
 * Call these without the lock. */
#ifndef MEMSHIM_SHIM_FRAMEWORKS_TORCH_CACHE_H
#define MEMSHIM_SHIM_FRAMEWORKS_TORCH_CACHE_H

#include "shim/cuda/context/thread.h"

bool torch_cache_is_caller(const void *code);
bool torch_cache_is_on_stack(void);
void torch_cache_tensor_born(void);

/* Before any cuMemAlloc, and before the allocator's cuMemCreate for an expandable segment. */
void torch_cache_before_allocation(uint64_t size_bytes);
void torch_cache_before_handle(int device, uint64_t size_bytes);
void torch_cache_drop(void);

/* Whether PyTorch is to empty its cache before this thread's next work. The allocation that calls
 * for the drop cannot make it, since PyTorch holds its allocator's lock during that call. */
extern _Thread_local bool torch_cache_is_drop_due __attribute__((tls_model("initial-exec")));

static inline void torch_cache_before_work(void) {
    if (torch_cache_is_drop_due) {
        torch_cache_drop();
    }
}

/* The pager has served the reservation of an expandable segment. */
void torch_cache_reserved(uint64_t size_bytes);
/* The thread has mapped something in that segment, or has freed its addresses. */
void torch_cache_forget_new_segment(void);
/* Whether one more handle of this size would make a tensor larger than its expandable segment. */
bool torch_cache_outgrows_segment(int device, uint64_t size_bytes);

/* These intercept the allocator's call of cudaGetDeviceProperties. That function's name changes
 * from release to release, and other callers must not be affected. So memshim redirects the
 * allocator's GOT slot, and does not export the function. */
bool torch_cache_watches(const char *symbol);
bool torch_cache_watches_in(const char *library);
void torch_cache_intercept(void **slot, void *target);

#endif
