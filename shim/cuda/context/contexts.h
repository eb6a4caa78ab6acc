/* The contexts that the program uses. Every function but the last two needs the lock. */
#ifndef MEMSHIM_SHIM_CUDA_CONTEXT_CONTEXTS_H
#define MEMSHIM_SHIM_CUDA_CONTEXT_CONTEXTS_H

#include "shim/cuda/device/devices.h"
#include "shim/cuda/kernels/digester.h"

struct context {
    struct context *next;
    CUcontext handle;
    int device;
    const void *ending_thread; /* while one is in the driver's call that may destroy it */
    CUfunction copy_kernel;    /* NULL until it is loaded */
    struct digester digester;
    struct stream *legacy;
    struct stream *everything; /* stands for all its streams at once */
};

/* NULL if there is none, or no memory to record it. A device is probed when first met. */
struct context *contexts_current_unlocking(void);
struct context *contexts_find_unlocking(CUcontext handle);
/* The record of a known context, without adding one. */
struct context *contexts_known(CUcontext handle);
/* The one in which the device's pages are copied. */
struct context *contexts_oldest(int device);
/* Whether another thread may be destroying it, in which case its handles may soon be, or already
 * are, another context's. */
bool contexts_may_be_ending(const struct context *context);
void contexts_remove(struct context *context);

/* Makes the context current, if it is not; leave with what this returned. */
enum entry { ENTRY_FAILED, ENTRY_WAS_CURRENT, ENTRY_PUSHED };
enum entry contexts_enter(CUcontext handle);
void contexts_leave(enum entry entry);

#endif
