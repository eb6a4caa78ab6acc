/* Works out who is asking for device memory, from the caller's address and from what the calling
 * thread is doing. A hook asks once, and passes the answer down with its request. */
#ifndef MEMSHIM_SHIM_HOOKS_REQUESTER_H
#define MEMSHIM_SHIM_HOOKS_REQUESTER_H

#include "shim/cuda/memory/memory.h"

/* `caller` is the return address of the program's call. Call this without the lock. */
struct requester requester_of(const void *caller);

/* For use in a hook's own body. */
#define REQUESTER() requester_of(__builtin_return_address(0))

#endif
