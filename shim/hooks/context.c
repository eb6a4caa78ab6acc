/* Hooks on the start of contexts, on their end and that of streams, and on peer access. */
#include "shim/cuda/context/streams.h"
#include "shim/cuda/context/thread.h"
#include "shim/frameworks/kernels/kernels.h"
#include "shim/hooks/ending.h"
#include "shim/hooks/ipc.h"

/* The calls on a primary context take turns, so that this count is the driver's. */
static struct primary {
    CUcontext handle;
    unsigned retains;
    const void *calling_thread;
    unsigned depth; /* a profiler's callback may make a call from inside one */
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

/* Another context's kernel may have a handle of this one's as soon as it is destroyed. */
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

/* A card in exclusive mode lets the probe's process in only while this one has no context on it. */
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

/* Someone may hold it by a call that was not seen. */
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

/* The driver's call covers only its own allocations. */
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
