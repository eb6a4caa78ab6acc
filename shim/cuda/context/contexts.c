#include "shim/cuda/context/contexts.h"
#include "shim/cuda/context/bounce.h"
#include "shim/cuda/context/device_setup.h"
#include "shim/cuda/context/thread.h"
#include "shim/cuda/kernels/copy_kernel.h"

#include <stdlib.h>
#include <utlist.h>

static struct context *contexts;

enum entry contexts_enter(CUcontext handle) {
    CUcontext current = NULL;
    if (REAL(cuCtxGetCurrent)(&current) == CUDA_SUCCESS && current == handle) {
        return ENTRY_WAS_CURRENT;
    }
    return REAL(cuCtxPushCurrent_v2)(handle) == CUDA_SUCCESS ? ENTRY_PUSHED : ENTRY_FAILED;
}

void contexts_leave(enum entry entry) {
    CUcontext popped = NULL;
    if (entry == ENTRY_PUSHED) {
        REAL(cuCtxPopCurrent_v2)(&popped);
    }
}

struct context *contexts_known(CUcontext handle) {
    ASSERT_LOCKED();
    struct context *context = NULL;
    LL_SEARCH_SCALAR(contexts, context, handle, handle);
    return context;
}

struct context *contexts_oldest(int device) {
    ASSERT_LOCKED();
    struct context *context = NULL;
    LL_SEARCH_SCALAR(contexts, context, device, device);
    return context;
}

bool contexts_may_be_ending(const struct context *context) {
    ASSERT_LOCKED();
    return context->ending_thread != NULL && context->ending_thread != &thread;
}

/* Probes the device and loads memshim's kernels. Returns the probe's verdict, or NULL if memory is
 * not being managed.
 *
 * This function gives up the lock, since the probe and the PTX compiler both call the dynamic
 * loader. Loading a kernel may wait for the context's work, so the kernels are loaded before there
 * is any work. If the copy kernel fails to load, the load is retried when the kernel is needed. */
static const struct probe_verdict *load_kernels_unlocking(struct context *context) {
    process_unlock();
    const struct probe_verdict *verdict = process_manages() ? probe_device(context->device) : NULL;
    if (verdict != NULL && verdict->failure[0] == '\0') {
        copy_kernel_load(&context->copy_kernel);
        bool has_use =
            process.options.clean_pages == CLEAN_PAGES_ON || process.options.verify == VERIFY_ON;
        if (has_use && verdict->can_digest && digest_kernel_key() != NULL) {
            digest_kernel_load(&context->digester.kernel);
        }
    }
    process_lock();
    return verdict;
}

/* The context must be current. If another thread records the context while the lock is given up,
 * that thread's record is kept. */
static void add_context_unlocking(CUcontext handle, int device) {
    struct context met = {.handle = handle, .device = device};
    const struct probe_verdict *verdict = load_kernels_unlocking(&met);
    struct context *context = contexts_known(handle) == NULL ? malloc(sizeof *context) : NULL;
    if (context != NULL) {
        *context = met;
        LL_APPEND(contexts, context);
        /* The bounce buffer is allocated before the device is set up, so that the automatic limit
         * leaves room for the buffer. */
        if (verdict != NULL && verdict->failure[0] == '\0') {
            bounce_prepare(context);
        }
        if (!devices[device].is_set_up) {
            device_setup_run(device, verdict);
        }
        if (pager_manages(process.pager, device)) {
            digester_prepare(&context->digester,
                             pager_device_facts(process.pager, device).page_bytes);
        }
    }
}

struct context *contexts_find_unlocking(CUcontext handle) {
    ASSERT_LOCKED();
    struct context *context = NULL;
    while ((context = contexts_known(handle)) != NULL && contexts_may_be_ending(context)) {
        process_pause_unlocking(UINT64_MAX);
    }
    if (context != NULL || handle == NULL) {
        return context;
    }
    enum entry entry = contexts_enter(handle);
    CUdevice device = 0;
    if (entry != ENTRY_FAILED && REAL(cuCtxGetDevice)(&device) == CUDA_SUCCESS &&
        device < MAX_DEVICES) {
        add_context_unlocking(handle, device);
    }
    contexts_leave(entry);
    return contexts_known(handle);
}

struct context *contexts_current_unlocking(void) {
    ASSERT_LOCKED();
    CUcontext handle = NULL;
    return REAL(cuCtxGetCurrent)(&handle) == CUDA_SUCCESS ? contexts_find_unlocking(handle) : NULL;
}

void contexts_remove(struct context *context) {
    ASSERT_LOCKED();
    LL_DELETE(contexts, context);
    free(context);
}
