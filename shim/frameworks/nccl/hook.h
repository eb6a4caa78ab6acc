/* How a hook on NCCL reaches the real function. */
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
