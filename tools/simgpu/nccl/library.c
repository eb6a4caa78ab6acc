/* The NCCL calls that involve no other rank, and the calls that simgpu does not simulate. */
#include "nccl.h"

#include <stdio.h>

EXPORTED int ncclGetVersion(int *version) {
    *version = 23203;
    return SUCCESS;
}

EXPORTED const char *ncclGetErrorString(int result) {
    static const char *const texts[] = {"no error",
                                        "unhandled cuda error",
                                        "unhandled system error",
                                        "internal error",
                                        "invalid argument",
                                        "invalid usage",
                                        "remote process exited or there was a network error",
                                        "NCCL operation in progress"};
    return (unsigned)result <= IN_PROGRESS ? texts[result] : "unknown result code";
}

EXPORTED const char *ncclGetLastError(const struct communicator *comm) {
    (void)comm;
    return "this is simgpu's stand-in for NCCL";
}

EXPORTED int ncclMemAlloc(CUdeviceptr *address, size_t size_bytes) {
    return DRIVER(cuMemAlloc_v2)(address, size_bytes) == CUDA_SUCCESS ? SUCCESS : CUDA_FAILED;
}

EXPORTED int ncclMemFree(CUdeviceptr address) {
    return DRIVER(cuMemFree_v2)(address) == CUDA_SUCCESS ? SUCCESS : CUDA_FAILED;
}

/* Does nothing. The real library only records the buffer here too, and shares it at its first
 * use. */
EXPORTED int ncclCommRegister(const struct communicator *comm, void *buffer, size_t size_bytes,
                              void **handle) {
    (void)size_bytes;
    *handle = buffer;
    return communicator_check(comm);
}

EXPORTED int ncclCommDeregister(const struct communicator *comm, void *handle) {
    (void)handle;
    return comm != NULL ? SUCCESS : INVALID_ARGUMENT;
}

/* Defines a call that always fails. Without these definitions the call would reach the real NCCL,
 * which is also loaded and must never be given one of the stand-in's communicators. */
#define REFUSED(name)                                          \
    EXPORTED int name(void) {                                  \
        fputs("simgpu: " #name " is not simulated\n", stderr); \
        return INVALID_USAGE;                                  \
    }

REFUSED(ncclCommGetUniqueId)
REFUSED(ncclCommGrow)
REFUSED(ncclCommMemStats)
REFUSED(ncclCommQueryProperties)
REFUSED(ncclCommResume)
REFUSED(ncclCommRevoke)
REFUSED(ncclCommShrink)
REFUSED(ncclCommSuspend)
REFUSED(ncclCommWindowDeregister)
REFUSED(ncclCommWindowRegister)
REFUSED(ncclDevCommCreate)
REFUSED(ncclDevCommDestroy)
REFUSED(ncclPutSignal)
REFUSED(ncclSignal)
REFUSED(ncclWaitSignal)
REFUSED(ncclWinGetUserPtr)
