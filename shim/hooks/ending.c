#include "shim/hooks/ending.h"
#include "shim/cuda/context/bounce.h"
#include "shim/cuda/context/thread.h"
#include "shim/cuda/memory/memory.h"

/* The pager copies a device's pages in the device's oldest context. While that context may be being
 * destroyed, the copies are paused and the device's entry here is that context. Otherwise the entry
 * is NULL. */
static const struct context *paused_copies[MAX_DEVICES];

struct context *ending_begin_unlocking(CUcontext handle) {
    ASSERT_LOCKED();
    struct context *context = NULL;
    while ((context = contexts_known(handle)) != NULL && contexts_may_be_ending(context)) {
        process_pause_unlocking(UINT64_MAX);
    }
    if (context == NULL || context->ending_thread != NULL) {
        return NULL;
    }
    pager_poll(process.pager);
    context->ending_thread = &thread;
    pager_drop_timers(process.pager);
    streams_pause_context(context);
    if (contexts_oldest(context->device) == context) {
        paused_copies[context->device] = context;
        pager_pause_copies(process.pager, context->device);
    }
    return context;
}

/* Destroying a context frees its allocations. The pager's memory comes from cuMemCreate and belongs
 * to no context as far as the driver knows, so memshim frees those allocations here. */
void ending_finish_unlocking(struct context *context, bool has_ended) {
    ASSERT_LOCKED();
    int device = context->device;
    context->ending_thread = NULL;
    if (paused_copies[device] == context) {
        paused_copies[device] = NULL;
        pager_resume_copies(process.pager, device, has_ended);
        for (enum lane lane = 0; has_ended && lane < LANES; lane++) {
            devices[device].lane_streams[lane] = NULL;
        }
    }
    streams_resume_context(context, has_ended);
    if (has_ended) {
        pager_waited(process.pager);
        memory_forget_context(context);
        bounce_forget_context(context);
        contexts_remove(context);
        pager_forget_pool_frees(process.pager);
        pager_decay_now_unlocking(process.pager, device, DECAY_ALL);
    }
}
