/* Works out who is asking for device memory, from the caller's address and from what the calling
 * thread is doing. The answer decides whether the allocation may be paged or must be passed through
 * to the driver (shim/cuda/memory/memory.h). An allocating hook asks once, and puts the answer in
 * its memory_request. */
#ifndef MEMSHIM_SHIM_HOOKS_REQUESTER_H
#define MEMSHIM_SHIM_HOOKS_REQUESTER_H

#include "shim/cuda/memory/memory.h"

/* Returns who is asking. `caller` is the return address of the hooked call. Call this without the
 * lock. */
struct requester requester_of(const void *caller);

/* Use this macro only directly in a hook's body, since it takes that function's return address. */
#define REQUESTER() requester_of(__builtin_return_address(0))

#endif
