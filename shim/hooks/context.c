/* Hooks on creating and destroying contexts, on destroying streams, and on enabling peer access.
 *
 * memshim keeps records, events and allocations that belong to a context or a stream, and must drop
 * them when the driver destroys their owner (shim/hooks/ending.h). A primary context is destroyed
 * by a reset or by its last release, so this file also counts retains. */
#include "shim/cuda/context/streams.h"
#include "shim/cuda/context/thread.h"
#include "shim/frameworks/kernels/kernels.h"
#include "shim/hooks/ending.h"
#include "shim/hooks/ipc.h"

/* The state of each device's primary context. The retains, releases and resets of one device are
 * serialised (take_turn_unlocking), so that `retains` follows the driver's reference count. */
static struct primary {
    CUcontext handle;
    unsigned retains;
    const void *calling_thread; /* the thread whose turn it is, while `depth` is not 0 */
    /* The number of such calls in progress on that thread. A profiler's callback may nest them. */
    unsigned depth;
} primaries[MAX_DEVICES];

static CUresult destroy_stream(CUresult (*real)(CUstream), CUstream handle) {
    if (process_mode() == MODE_OFF) {
        return real(handle);
    }
    process_lock();
    struct stream *stream = streams_close(handle);
    process_unlock();
    CUresult result = real(handle);
    if (stream != NULL) {
        process_lock();
        streams_closed(stream, result == CUDA_SUCCESS);
        process_unlock();
    }
    return result;
}

CUresult cuStreamDestroy(CUstream stream) {
    return destroy_stream(REAL(cuStreamDestroy), stream);
}

CUresult cuStreamDestroy_v2(CUstream stream) {
    return destroy_stream(REAL(cuStreamDestroy_v2), stream);
}

/* Prepares for a call that may destroy the context. The kernel records are dropped before the call,
 * because the driver may reuse this context's function handles as soon as the context is
 * destroyed. */
static struct context *begin_end_unlocking(CUcontext handle) {
    struct context *context = ending_begin_unlocking(handle);
    if (context != NULL) {
        kernels_forget();
    }
    return context;
}

static void finish_end_unlocking(struct context *context, bool has_ended) {
    if (context != NULL && has_ended) {
        kernels_forget();
        ipc_forget_context(context->handle);
    }
    if (context != NULL) {
        ending_finish_unlocking(context, has_ended);
    }
}

static CUresult destroy_context(CUresult (*real)(CUcontext), CUcontext handle) {
    if (process_mode() == MODE_OFF) {
        return real(handle);
    }
    process_lock();
    struct context *context = begin_end_unlocking(handle);
    process_unlock();
    CUresult result = real(handle);
    process_lock();
    finish_end_unlocking(context, result == CUDA_SUCCESS);
    process_unlock();
    return result;
}

CUresult cuCtxDestroy(CUcontext context) {
    return destroy_context(REAL(cuCtxDestroy), context);
}

CUresult cuCtxDestroy_v2(CUcontext context) {
    return destroy_context(REAL(cuCtxDestroy_v2), context);
}

/* Runs the probe (shim/cuda/probe/probe.h) before the program creates a context. The probe is a
 * child process, and a card in exclusive mode admits it only while this process has no context
 * there. */
static void probe_early(CUdevice device) {
    if (process_manages() && (unsigned)device < MAX_DEVICES) {
        probe_device(device);
    }
}

#define CREATION_HOOK(symbol, parameters, arguments) \
    CUresult symbol parameters {                     \
        probe_early(device);                         \
        return REAL(symbol) arguments;               \
    }

CREATION_HOOK(cuCtxCreate, (CUcontext * context, unsigned flags, CUdevice device),
              (context, flags, device))
CREATION_HOOK(cuCtxCreate_v2, (CUcontext * context, unsigned flags, CUdevice device),
              (context, flags, device))
CREATION_HOOK(cuCtxCreate_v3,
              (CUcontext * context, CUexecAffinityParam *limits, int count, unsigned flags,
               CUdevice device),
              (context, limits, count, flags, device))
CREATION_HOOK(cuCtxCreate_v4,
              (CUcontext * context, CUctxCreateParams *how, unsigned flags, CUdevice device),
              (context, how, flags, device))

static void take_turn_unlocking(struct primary *primary) {
    while (primary->depth > 0 && primary->calling_thread != &thread) {
        process_pause_unlocking(UINT64_MAX);
    }
    primary->calling_thread = &thread;
    primary->depth++;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
    if (process_mode() == MODE_OFF || (unsigned)device >= MAX_DEVICES) {
        return REAL(cuDevicePrimaryCtxRetain)(context, device);
    }
    struct primary *primary = &primaries[device];
    probe_early(device);
    process_lock();
    take_turn_unlocking(primary);
    process_unlock();
    CUresult result = REAL(cuDevicePrimaryCtxRetain)(context, device);
    process_lock();
    if (result == CUDA_SUCCESS) {
        primary->handle = *context;
        primary->retains++;
    }
    primary->depth--;
    process_unlock();
    return result;
}

/* Returns whether the primary context is still alive. Code whose retain memshim did not see may
 * keep the context alive after the last release that memshim counted. */
static bool is_still_active(CUdevice device) {
    unsigned flags = 0;
    int active = 0;
    return REAL(cuDevicePrimaryCtxGetState)(device, &flags, &active) == CUDA_SUCCESS && active != 0;
}

static CUresult let_go_of_primary(CUresult (*real)(CUdevice), CUdevice device, bool resets) {
    if (process_mode() == MODE_OFF || (unsigned)device >= MAX_DEVICES) {
        return real(device);
    }
    struct primary *primary = &primaries[device];
    process_lock();
    take_turn_unlocking(primary);
    struct context *context =
        resets || primary->retains <= 1 ? begin_end_unlocking(primary->handle) : NULL;
    process_unlock();
    CUresult result = real(device);
    bool has_ended =
        context != NULL && result == CUDA_SUCCESS && (resets || !is_still_active(device));
    process_lock();
    primary->retains -= result == CUDA_SUCCESS && !resets && primary->retains > 0;
    primary->depth--;
    finish_end_unlocking(context, has_ended);
    process_unlock();
    return result;
}

#define PRIMARY_HOOK(symbol, resets)                            \
    CUresult symbol(CUdevice device) {                          \
        return let_go_of_primary(REAL(symbol), device, resets); \
    }

PRIMARY_HOOK(cuDevicePrimaryCtxRelease, false)
PRIMARY_HOOK(cuDevicePrimaryCtxRelease_v2, false)
PRIMARY_HOOK(cuDevicePrimaryCtxReset, true)
PRIMARY_HOOK(cuDevicePrimaryCtxReset_v2, true)

/* The driver's call grants access only to the driver's own allocations, so the hook also grants the
 * current device access to the pages that memshim maps on the peer's device. */
CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned flags) {
    CUresult result = REAL(cuCtxEnablePeerAccess)(peer, flags);
    if (result == CUDA_SUCCESS && process_manages()) {
        process_lock();
        const struct context *user = contexts_current_unlocking();
        int device = user != NULL ? user->device : NO_DEVICE;
        const struct context *owner = contexts_find_unlocking(peer);
        if (device == NO_DEVICE || owner == NULL || !devices_grant_peer(owner->device, device)) {
            result = CUDA_ERROR_OUT_OF_MEMORY;
        }
        process_unlock();
    }
    return result;
}
