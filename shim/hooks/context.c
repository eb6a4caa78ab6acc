/* Hooks on the start of contexts, on their end and that of streams, and on peer access. */
#include "core/pager/memory/allocate.h"
#include "shim/cuda/bounce.h"
#include "shim/cuda/memory.h"
#include "shim/cuda/probe/probe.h"
#include "shim/cuda/waiting.h"
#include "shim/frameworks/kernels.h"

static void close_stream(CUstream stream) {
    if (process_manages()) {
        process_lock();
        streams_close(stream);
        process_unlock();
    }
}

CUresult cuStreamDestroy(CUstream stream) {
    close_stream(stream);
    return REAL(cuStreamDestroy)(stream);
}

CUresult cuStreamDestroy_v2(CUstream stream) {
    close_stream(stream);
    return REAL(cuStreamDestroy_v2)(stream);
}

static void wait_for_context(CUcontext handle) {
    process_unlock();
    enum entry entry = devices_enter(handle);
    if (entry != ENTRY_FAILED) {
        waiting_done(INSIST(REAL(cuCtxSynchronize)()));
    }
    devices_leave(entry);
    process_lock();
}

/* They belong to the device's oldest context. */
static void drop_copy_streams(struct device *device, struct space *space) {
    struct wait wait = {.patience_ns = process.pager.deadline_ns};
    while (!migrator_is_idle(&space->migrator) && pager_wait(&process.pager, &wait)) {
    }
    migrator_reset(&space->migrator);
    device->copy_streams[TIER_DEVICE] = device->copy_streams[TIER_HOST] = NULL;
}

/* Destroying a context frees its allocations, but the driver knows ours as no context's. */
static void retire(struct context *context) {
    struct device *device = &devices[context->device];
    struct space *space = process.pager.spaces[context->device];
    if (space != NULL) {
        wait_for_context(context->handle);
        pager_poll(&process.pager);
    }
    if (space != NULL && devices_any_context(context->device) == context) {
        drop_copy_streams(device, space);
    }
    if (space != NULL) {
        stopwatch_clear(&space->migrator.stopwatch);
    }
    memory_forget_context(context);
    bounce_forget_context(context);
    streams_forget_context(context);
    kernels_forget();
    devices_remove_context(context);
    if (space != NULL) {
        allocate_tidy(&process.pager, space, false);
    }
}

static void before_destroy(CUcontext handle) {
    if (process_mode() != MODE_OFF) {
        process_lock();
        struct context *context = devices_known_context(handle);
        if (context != NULL && handle != devices[context->device].primary) {
            retire(context);
        }
        process_unlock();
    }
}

CUresult cuCtxDestroy(CUcontext context) {
    before_destroy(context);
    return REAL(cuCtxDestroy)(context);
}

CUresult cuCtxDestroy_v2(CUcontext context) {
    before_destroy(context);
    return REAL(cuCtxDestroy_v2)(context);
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

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
    probe_early(device);
    CUresult result = REAL(cuDevicePrimaryCtxRetain)(context, device);
    if (result == CUDA_SUCCESS && process_mode() != MODE_OFF && device < MAX_DEVICES) {
        process_lock();
        devices[device].primary = *context;
        devices[device].primary_retains++;
        process_unlock();
    }
    return result;
}

static void before_primary_ends(CUdevice number, bool resets) {
    if (process_mode() == MODE_OFF || (unsigned)number >= MAX_DEVICES) {
        return;
    }
    process_lock();
    struct device *device = &devices[number];
    bool ends = resets || (device->primary_retains > 0 && --device->primary_retains == 0);
    struct context *context = ends ? devices_known_context(device->primary) : NULL;
    if (context != NULL) {
        retire(context);
    }
    process_unlock();
}

#define PRIMARY_HOOK(symbol, resets)         \
    CUresult symbol(CUdevice device) {       \
        before_primary_ends(device, resets); \
        return REAL(symbol)(device);         \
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
        const struct context *user = devices_current_context();
        const struct context *owner = devices_find_context(peer);
        if (user == NULL || owner == NULL || !devices_grant_peer(owner->device, user->device)) {
            result = CUDA_ERROR_OUT_OF_MEMORY;
        }
        process_unlock();
    }
    return result;
}
