/* PyTorch's caching allocator, as far as its calls show it.
 *
 * It keeps the memory of freed tensors until an allocation fails. Then it gives that back, and asks
 * again. So where its cache would go to the host, memshim fails one allocation on purpose (rule 9),
 * which is safe only for a caller that is sure to ask again:
 *
 * - The call comes from a place in libc10_cuda whose earlier allocations held tensors.
 * - The thread has made a tensor since it was last refused.
 * - The program has never made a memory pool of its own. While one is in use, releases up to at
 *   least 2.12 do not ask again, and only the making of a pool can be seen from outside.
 *
 * Call these without the lock. */
#ifndef MEMSHIM_SHIM_FRAMEWORKS_TORCH_CACHE_H
#define MEMSHIM_SHIM_FRAMEWORKS_TORCH_CACHE_H

#include "core/base.h"

bool torch_cache_is_caller(const void *code);
void torch_cache_tensor_born(uint64_t address);

/* Whether to fail this cuMemAlloc, or this cuMemCreate for an expandable segment. */
bool torch_cache_refuses(uint64_t size_bytes);
bool torch_cache_refuses_handle(int device, uint64_t size_bytes);
/* The pager has served the reservation of an expandable segment. */
void torch_cache_reserved(uint64_t size_bytes);

/* The calls between PyTorch's libraries that it needs to see. Their names change from release to
 * release, so they are taken over by their slots and not exported. */
bool torch_cache_watches(const char *symbol);
bool torch_cache_watches_in(const char *library, const char *symbol);
void torch_cache_intercept(const char *symbol, void **slot, void *target);

#endif
