/* Macros with which a hook on NCCL calls the real function, in the copy of NCCL that the hook's
 * caller would have reached (shim/frameworks/calls/libraries.h). A hook begins with ENTER_NCCL.
 * CALL_NCCL gives ncclSystemError if the loaded NCCL lacks the function. */
#ifndef MEMSHIM_SHIM_FRAMEWORKS_NCCL_HOOK_H
#define MEMSHIM_SHIM_FRAMEWORKS_NCCL_HOOK_H

#include "shim/frameworks/calls/libraries.h"
#include "shim/frameworks/nccl/api.h"

#define ENTER_NCCL() ENTER_LIBRARY("libnccl")

#define CALL_NCCL(symbol, ...)                                   \
    ({                                                           \
        __typeof__(&(symbol)) real = REAL_IN("libnccl", symbol); \
        real != NULL ? real(__VA_ARGS__) : ncclSystemError;      \
    })

#endif
