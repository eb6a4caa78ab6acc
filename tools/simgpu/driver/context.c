/* Contexts, each thread's context stack, and sticky faults. A context's struct is never freed, so
 * that a call with a destroyed context returns an error and does not crash. */
#include "memory/space.h"
#include "sim.h"
#include "work/capture.h"
#include "work/stream.h"

#include <stdio.h>

enum { STACK_DEPTH = 32, CONTEXT_MIB = 400, DEFAULT_STACK_BYTES = 1024 };

static CUcontext contexts;
static struct CUctx_st primaries[MAX_DEVICES];
static _Thread_local CUcontext stack[STACK_DEPTH];
static _Thread_local int depth;

CUcontext context_current(void) {
    return depth > 0 ? stack[depth - 1] : NULL;
}

CUresult context_charge(CUcontext context, uint64_t bytes) {
    TRY(device_charge(context->device, bytes));
    context->charged_bytes += bytes;
    return CUDA_SUCCESS;
}

void context_fault(const char *what, uint64_t address) {
    if (sim.fault == CUDA_SUCCESS) {
        fprintf(stderr, "simgpu: fault: %s at %#jx\n", what, (uintmax_t)address);
        sim.fault = CUDA_ERROR_ILLEGAL_ADDRESS;
    }
}

static CUresult activate(CUcontext context, CUdevice device) {
    TRY(sim.fault);
    context->device = device;
    TRY(context_charge(context, device_overhead_bytes(CONTEXT_MIB * MIB)));
    context->active = true;
    context->id = ++sim.serial;
    context->peers = 0;
    context->stack_bytes = DEFAULT_STACK_BYTES;
    context->legacy = stream_create(context, CU_STREAM_DEFAULT, 0);
    return CUDA_SUCCESS;
}

static void deactivate(CUcontext context) {
    if (context->active) {
        queue_wait_context(context);
        stream_destroy_all(context);
        space_free_context(context);
        device_refund(context->device, context->charged_bytes);
        context->charged_bytes = 0;
        context->active = false;
    }
}

static CUresult push(CUcontext context) {
    REQUIRE(context != NULL && depth < STACK_DEPTH, CUDA_ERROR_INVALID_VALUE);
    stack[depth++] = context;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
    SIM_ENTER(NEEDS_INIT);
    TRY(device_check(device));
    CUcontext primary = &primaries[device];
    if (!primary->active) {
        TRY(activate(primary, device));
    }
    primary->primary = true;
    primary->retains++;
    *context = primary;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease_v2(CUdevice device) {
    SIM_ENTER(NEEDS_INIT);
    TRY(device_check(device));
    REQUIRE(primaries[device].retains > 0, CUDA_ERROR_INVALID_CONTEXT);
    if (--primaries[device].retains == 0) {
        deactivate(&primaries[device]);
    }
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxReset_v2(CUdevice device) {
    SIM_ENTER(NEEDS_INIT);
    TRY(device_check(device));
    deactivate(&primaries[device]);
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *active) {
    SIM_ENTER(NEEDS_INIT);
    TRY(device_check(device));
    *flags = primaries[device].flags;
    *active = primaries[device].active;
    return CUDA_SUCCESS;
}

CUresult cuCtxCreate_v2(CUcontext *created, unsigned flags, CUdevice device) {
    SIM_ENTER(NEEDS_INIT);
    TRY(device_check(device));
    CUcontext context = sim_alloc(sizeof *context);
    context->flags = flags;
    context->next = contexts;
    contexts = context;
    TRY(activate(context, device));
    *created = context;
    return push(context);
}

CUresult cuCtxCreate_v4(CUcontext *created, CUctxCreateParams *params, unsigned flags,
                        CUdevice device) {
    REQUIRE(params == NULL || (params->numExecAffinityParams == 0 && params->cigParams == NULL),
            CUDA_ERROR_NOT_SUPPORTED);
    return cuCtxCreate_v2(created, flags, device);
}

CUresult cuCtxDestroy_v2(CUcontext context) {
    SIM_ENTER(NEEDS_INIT);
    REQUIRE(context != NULL && context->active && !context->primary, CUDA_ERROR_INVALID_CONTEXT);
    deactivate(context);
    if (context_current() == context) {
        depth--;
    }
    return CUDA_SUCCESS;
}

CUresult cuCtxGetId(CUcontext context, unsigned long long *id) {
    SIM_ENTER(NEEDS_INIT | ONLY_POLLS);
    context = context != NULL ? context : context_current();
    REQUIRE(context != NULL, CUDA_ERROR_INVALID_CONTEXT);
    REQUIRE(context->active, CUDA_ERROR_CONTEXT_IS_DESTROYED);
    REQUIRE(id != NULL, CUDA_ERROR_INVALID_VALUE);
    *id = context->id;
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent_v2(CUcontext context) {
    SIM_ENTER(NEEDS_INIT | ONLY_POLLS);
    return push(context);
}

CUresult cuCtxPopCurrent_v2(CUcontext *context) {
    SIM_ENTER(NEEDS_INIT | ONLY_POLLS);
    REQUIRE(depth > 0, CUDA_ERROR_INVALID_CONTEXT);
    depth--;
    if (context != NULL) {
        *context = stack[depth];
    }
    return CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) {
    SIM_ENTER(NEEDS_INIT | ONLY_POLLS);
    depth = MAX(depth - 1, 0);
    return context == NULL ? CUDA_SUCCESS : push(context);
}

CUresult cuCtxGetCurrent(CUcontext *context) {
    SIM_ENTER(NEEDS_INIT | ONLY_POLLS);
    *context = context_current();
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device) {
    SIM_ENTER(NEEDS_CONTEXT | ONLY_POLLS);
    *device = context_current()->device;
    return CUDA_SUCCESS;
}

static CUresult synchronize(CUcontext context) {
    REQUIRE(context != NULL && context->active, CUDA_ERROR_INVALID_CONTEXT);
    TRY(capture_check_context_wait(context));
    queue_wait_context(context);
    return sim.fault;
}

CUresult cuCtxSynchronize(void) {
    SIM_ENTER(NEEDS_CONTEXT);
    return synchronize(context_current());
}

CUresult cuCtxSynchronize_v2(CUcontext context) {
    SIM_ENTER(NEEDS_INIT);
    return synchronize(context != NULL ? context : context_current());
}

CUresult cuCtxEnablePeerAccess(CUcontext peer, unsigned flags) {
    SIM_ENTER(NEEDS_CONTEXT);
    CUcontext context = context_current();
    REQUIRE(peer != NULL && peer->active, CUDA_ERROR_INVALID_CONTEXT);
    REQUIRE(flags == 0 && peer->device != context->device, CUDA_ERROR_INVALID_VALUE);
    REQUIRE(sim.config.peers, CUDA_ERROR_PEER_ACCESS_UNSUPPORTED);
    REQUIRE(!(context->peers >> peer->device & 1), CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED);
    context->peers |= 1U << peer->device;
    return CUDA_SUCCESS;
}

CUresult cuCtxDisablePeerAccess(CUcontext peer) {
    SIM_ENTER(NEEDS_CONTEXT);
    REQUIRE(peer != NULL && peer->active, CUDA_ERROR_INVALID_CONTEXT);
    REQUIRE(context_current()->peers >> peer->device & 1, CUDA_ERROR_PEER_ACCESS_NOT_ENABLED);
    context_current()->peers &= ~(1U << peer->device);
    return CUDA_SUCCESS;
}

/* A larger stack takes device memory for every thread that can be resident. */
CUresult cuCtxSetLimit(CUlimit limit, size_t value) {
    SIM_ENTER(NEEDS_CONTEXT | UNSAFE_IN_CAPTURE);
    CUcontext context = context_current();
    REQUIRE(limit == CU_LIMIT_STACK_SIZE, CUDA_ERROR_UNSUPPORTED_LIMIT);
    if (value > context->stack_bytes) {
        uint64_t threads = (uint64_t)sim.config.profile->multiprocessors * 2048;
        TRY(context_charge(context,
                           device_overhead_bytes((value - context->stack_bytes) * threads)));
        context->stack_bytes = value;
    }
    return CUDA_SUCCESS;
}

CUresult cuCtxGetLimit(size_t *value, CUlimit limit) {
    SIM_ENTER(NEEDS_CONTEXT);
    REQUIRE(limit == CU_LIMIT_STACK_SIZE || limit == CU_LIMIT_PRINTF_FIFO_SIZE,
            CUDA_ERROR_UNSUPPORTED_LIMIT);
    *value = limit == CU_LIMIT_STACK_SIZE ? context_current()->stack_bytes : MIB;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetStreamPriorityRange(int *least, int *greatest) {
    SIM_ENTER(NEEDS_CONTEXT);
    if (least != NULL) {
        *least = 0;
    }
    if (greatest != NULL) {
        *greatest = -5;
    }
    return CUDA_SUCCESS;
}
