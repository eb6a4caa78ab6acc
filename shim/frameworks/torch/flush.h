/* Makes PyTorch empty its cache, for cache.c. The only way that every release offers is the C
 * function behind torch.cuda.empty_cache(), which any Python thread may call at any time.
 *
 * The caller is inside the CUDA runtime and may hold PyTorch's locks, so making the call directly
 * could deadlock. Instead a short-lived thread takes the GIL and makes the call, and the caller
 * waits for that thread with a timeout. The thread runs no Python code. Call torch_flush and
 * torch_flush_would_wait_for_caller without the lock. */
#ifndef MEMSHIM_SHIM_FRAMEWORKS_TORCH_FLUSH_H
#define MEMSHIM_SHIM_FRAMEWORKS_TORCH_FLUSH_H

#include "core/pager/pager.h"

/* Returns whether the calling thread holds the GIL, as an extension may when it launches a kernel.
 * torch_flush would then only time out. */
bool torch_flush_would_wait_for_caller(void);
/* Empties the cache, and returns whether that succeeded. Always fails in a program without
 * Python. */
bool torch_flush(void);
/* For the hooks that free memory. Returns FREE_BY_CACHE_DROP on the thread that torch_flush
 * started, where PyTorch frees memory only because memshim asked. Returns FREE_BY_PROGRAM on other
 * threads. */
enum free_cause torch_flush_free_cause(void);

#endif
