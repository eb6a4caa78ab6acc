/* memshim's record of each CUDA context that the program uses. The hooks look contexts up here. The
 * first lookup of a context creates its record and loads memshim's own kernels into the context.
 * The first context on a device also has the device probed and set up (device_setup.h).
 *
 * Every function except contexts_enter and contexts_leave needs the lock. */
#ifndef MEMSHIM_SHIM_CUDA_CONTEXT_CONTEXTS_H
#define MEMSHIM_SHIM_CUDA_CONTEXT_CONTEXTS_H

#include "shim/cuda/device/devices.h"
#include "shim/cuda/kernels/digester.h"

struct context {
    struct context *next;
    CUcontext handle;
    int device;
    /* The thread that is inside a driver call that may destroy the context, or NULL. */
    const void *ending_thread;
    CUfunction copy_kernel; /* NULL until the kernel is loaded */
    struct digester digester;
    /* The record of the legacy default stream, or NULL until that stream is first used. */
    struct stream *legacy;
    /* A pseudo-stream for work that may be on any stream of the context, or NULL until it is
     * needed. */
    struct stream *everything;
};

/* These two functions return the record of the current context or of `handle`, and create the
 * record on first use. They wait while another thread may be destroying the context. They return
 * NULL if there is no valid context, if its device's ordinal is MAX_DEVICES or more, or if there is
 * no memory for the record. */
struct context *contexts_current_unlocking(void);
struct context *contexts_find_unlocking(CUcontext handle);
/* Returns the context's record, or NULL if it has none. This function never creates a record. */
struct context *contexts_known(CUcontext handle);
/* Returns the device's oldest recorded context, or NULL. The pager's copies run in this context. */
struct context *contexts_oldest(int device);
/* Returns whether another thread may be destroying the context. If so, the driver may reuse the
 * handles of the context and of its streams for another context, or may already have done so. */
bool contexts_may_be_ending(const struct context *context);
/* Frees the record of a context that has been destroyed. */
void contexts_remove(struct context *context);

/* contexts_enter makes the context current on this thread, unless it is current already. Pass the
 * result, even ENTRY_FAILED, to contexts_leave, which restores the previous context. */
enum entry { ENTRY_FAILED, ENTRY_WAS_CURRENT, ENTRY_PUSHED };
enum entry contexts_enter(CUcontext handle);
void contexts_leave(enum entry entry);

#endif
