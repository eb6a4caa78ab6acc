/* Has PyTorch empty its cache, by the one way that every release offers: the function behind
 * torch.cuda.empty_cache(), which any Python thread may call at any time.
 *
 * The caller is inside the CUDA runtime, and may hold locks of PyTorch's. So a short-lived thread
 * takes the GIL and makes the call, and the caller waits for it only until the deadline. That
 * thread runs no Python code. Call these without the lock. */
#ifndef MEMSHIM_SHIM_FRAMEWORKS_TORCH_FLUSH_H
#define MEMSHIM_SHIM_FRAMEWORKS_TORCH_FLUSH_H

#include "core/pager/pager.h"

/* Whether the caller has the GIL, as an extension may when it launches a kernel. */
bool torch_flush_would_wait_for_caller(void);
/* Returns whether the cache was emptied, which is never so in a program without Python. */
bool torch_flush(void);
/* For the hooks that free memory. PyTorch's frees are memshim's doing if they are made on the
 * thread that torch_flush started. */
enum free_cause torch_flush_free_cause(void);

#endif
