/* Cooperation with PyTorch's caching allocator, which memshim knows only through the calls that the
 * allocator makes. The hooks on allocation, virtual memory, launches and copies use this module.
 *
 * The allocator keeps the memory of freed tensors until an allocation fails, and under memshim no
 * allocation fails until the host is full. So when an allocation would push that cache to the host,
 * the allocation gets pages that pin nothing yet. Before the thread's next kernel launch, graph
 * launch, copy or memset, memshim makes PyTorch empty its cache (flush.h), which is called a
 * *drop*. The new pages then take the device frames that came free. In this way a job that fits
 * without memshim pins almost nothing (safety rule 9, docs/architecture.md).
 *
 * Call these functions without the lock. */
#ifndef MEMSHIM_SHIM_FRAMEWORKS_TORCH_CACHE_H
#define MEMSHIM_SHIM_FRAMEWORKS_TORCH_CACHE_H

#include "shim/cuda/context/thread.h"

/* Returns whether `code` lies in the allocator's library, libc10_cuda. */
bool torch_cache_is_caller(const void *code);
/* Returns whether the allocator is in one of this thread's innermost stack frames. */
bool torch_cache_is_on_stack(void);
/* Notes that PyTorch reports tensor events. Until then, torch_cache_before_allocation does
 * nothing. */
void torch_cache_tensor_born(void);

/* These two functions decide whether an allocation makes a drop due. Call the first before any
 * allocation that is not stream-ordered, and the second before the allocator's cuMemCreate for an
 * expandable segment. */
void torch_cache_before_allocation(uint64_t size_bytes);
void torch_cache_before_handle(int device, uint64_t size_bytes);
/* Makes PyTorch empty its cache if that is safe, and gives the frames that came free to the pages
 * that wait for them. If the thread holds the GIL or is inside a submission, nothing happens and
 * the drop stays due. Hooks call this through torch_cache_before_work. */
void torch_cache_drop(void);

/* Whether PyTorch is to empty its cache before this thread's next work. The drop cannot happen in
 * the allocation that makes it due, since PyTorch holds its allocator's lock during that call. */
extern _Thread_local bool torch_cache_is_drop_due __attribute__((tls_model("initial-exec")));

static inline void torch_cache_before_work(void) {
    if (torch_cache_is_drop_due) {
        torch_cache_drop();
    }
}

/* Notes that the pager has given this thread the address range of a new expandable segment. */
void torch_cache_reserved(uint64_t size_bytes);
/* Notes that the segment is no longer new: the thread has mapped memory, or has freed an address
 * range. */
void torch_cache_forget_new_segment(void);
/* Returns whether one more handle of this size would make a tensor too large for the thread's new
 * expandable segment. The hook on cuMemCreate must then fail. */
bool torch_cache_outgrows_segment(int device, uint64_t size_bytes);

/* These three functions let shim/hooks/imports.c intercept the allocator's call of
 * cudaGetDeviceProperties. That function's symbol changes from release to release, and other
 * callers must not be affected. So memshim redirects the allocator's GOT slot, and does not export
 * the function.
 *
 * The first two return whether an import's symbol and its library are the ones to intercept. The
 * third redirects `slot`, whose real function is `target`. */
bool torch_cache_watches(const char *symbol);
bool torch_cache_watches_in(const char *library);
void torch_cache_intercept(void **slot, void *target);

#endif
