#include "tests/property/upheavals.h"
#include "shim/memshim.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

static void *act_once(void *argument) {
    struct actor *actor = argument;
    OK(cuCtxSetCurrent(actor->context));
    actor_switch_stream(actor, CU_STREAM_PER_THREAD);
    actor_act(actor);
    actor_switch_stream(actor, actor->streams[1]);
    /* An open capture on this stream would make another thread's use of the legacy stream an error,
     * so only an actor that is alone starts such a capture. */
    if (actor->may_capture && actor->is_alone) {
        PERSIST(cuStreamBeginCapture_v2(CU_STREAM_PER_THREAD, CU_STREAM_CAPTURE_MODE_RELAXED));
    }
    return NULL;
}

/* Takes one action on a helper thread. The helper exits with its work still queued, and perhaps
 * with a capture open. */
static void delegate(struct actor *actor) {
    pthread_t helper;
    actor_switch_stream(actor, actor->streams[1]);
    actor->is_delegating = true;
    pthread_create(&helper, NULL, act_once, actor);
    pthread_join(helper, NULL);
    actor->is_delegating = false;
}

/* Destroys the elder context or a new one, while the context has memory allocated, work queued, and
 * perhaps a capture open. */
static void use_up_context(struct actor *actor) {
    CUcontext context = actor->elder;
    actor->elder = NULL;
    OK(context != NULL ? cuCtxPushCurrent_v2(context) : cuCtxCreate_v2(&context, 0, 0));
    CUstream stream = pick(actor, 2) == 0 ? gpu_stream() : CU_STREAM_PER_THREAD;
    CUdeviceptr address = 0;
    size_t size_bytes = 4 + pick(actor, MIB);
    if (cuMemAlloc_v2(&address, size_bytes) == CUDA_SUCCESS) {
        PERSIST(cuMemsetD8Async(address, 0xee, size_bytes, stream));
    }
    if (actor->may_capture && pick(actor, 2) == 0) {
        PERSIST(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    }
    OK(cuCtxDestroy_v2(context));
}

static void borrow_primary(void) {
    CUcontext context = NULL;
    OK(cuDevicePrimaryCtxRetain(&context, 0));
    OK(cuDevicePrimaryCtxRelease_v2(0));
}

static void abandon_capture(void) {
    CUstream stream = gpu_stream();
    PERSIST(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    OK(cuStreamDestroy_v2(stream));
}

/* Fails only on MEMSHIM_INVALID. Other errors are legitimate: there may be no room, pages may be
 * unable to move now, or the buffer may be the driver's and not managed by memshim. */
static void expect_fair(memshim_status status) {
    if (status == MEMSHIM_INVALID) {
        fprintf(stderr, "%s\n", memshim_last_error());
        abort();
    }
}

static void steer(struct actor *actor, const struct buffer *buffer) {
    size_t size_bytes = (size_t)4 * (1 + pick(actor, buffer->words));
    const void *address = (const void *)buffer->address;
    uint32_t action = pick(actor, 6);
    expect_fair(action < 2   ? memshim_pin(address, size_bytes)
                : action < 4 ? memshim_unpin(address, size_bytes)
                : action == 4
                    ? memshim_prefetch(address, size_bytes)
                    : memshim_create_checkpoint(0, &(memshim_buffer){address, size_bytes}, 1));
}

static void register_with_a_peer(const struct buffer *buffer) {
    CUresult result =
        cuPointerSetAttribute(&(unsigned){1}, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, buffer->address);
    OK(result == CUDA_ERROR_OUT_OF_MEMORY ? CUDA_SUCCESS : result);
}

void upheavals_act(struct actor *actor, const struct buffer *buffer) {
    uint32_t action = pick(actor, 12);
    if (action < 3 && !actor->is_delegating) {
        delegate(actor);
    } else if (action < 5) {
        use_up_context(actor);
    } else if (action < 6) {
        borrow_primary();
    } else if (action < 7 && actor->may_capture) {
        abandon_capture();
    } else if (action < 9 && buffer->origin == FROM_CUMEMALLOC) {
        register_with_a_peer(buffer);
    } else {
        steer(actor, buffer);
    }
}
