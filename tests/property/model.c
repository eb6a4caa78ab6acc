#include "tests/property/model.h"
#include "tests/property/upheavals.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { STEPS = 5, ACTIONS_A_STEP = 24, STRIDE = 509 };

static size_t bytes_of(uint32_t words) {
    return (size_t)words * 4;
}

static void verify(struct actor *actor, const struct buffer *buffer) {
    uint32_t *actual = malloc(bytes_of(buffer->words));
    PERSIST(cuMemcpyDtoHAsync_v2(actual, buffer->address, bytes_of(buffer->words), actor->stream));
    OK(cuStreamSynchronize(actor->stream));
    if (memcmp(actual, buffer->expected, bytes_of(buffer->words)) != 0) {
        fprintf(stderr, "wrong bytes in the buffer at %#llx\n", buffer->address);
        abort();
    }
    free(actual);
}

void actor_switch_stream(struct actor *actor, CUstream next) {
    OK(cuEventRecord(actor->event, actor->stream));
    OK(cuStreamWaitEvent(next, actor->event, 0));
    actor->stream = next;
}

static struct mix_args mix_of(const struct buffer *to, const struct buffer *from, uint32_t stride,
                              uint32_t keep, uint32_t add) {
    return (struct mix_args){(uint32_t *)to->address,
                             from != NULL ? (uint32_t *)from->address : NULL,
                             from != NULL ? MIN(to->words, from->words) : to->words,
                             stride,
                             keep,
                             add};
}

static void model_mix(struct buffer *to, const struct buffer *from, struct mix_args mix) {
    for (uint32_t at = 0; at < mix.words; at += mix.stride) {
        to->expected[at] =
            to->expected[at] * mix.keep + (from != NULL ? from->expected[at] : 0) + mix.add;
    }
}

static void run_mix(struct actor *actor, struct buffer *to, const struct buffer *from,
                    uint32_t stride, uint32_t keep) {
    static const char *const unvetted[] = {MIX, CHASE, DISGUISED_CHASE};
    struct mix_args mix = mix_of(to, from, stride, keep, pick(actor, 1000));
    unsigned kind = pick(actor, COUNT(unvetted));
    bool vetted = pick(actor, 100) >= actor->unvetted_percent;
    if (vetted || kind == 0) {
        PERSIST(gpu_launch(vetted ? VETTED_MIX : MIX, &mix, actor->stream));
    } else {
        PERSIST(cuMemcpyHtoDAsync_v2(actor->table, &mix, sizeof mix, actor->stream));
        PERSIST(gpu_launch(unvetted[kind], &(struct chase_args){(struct mix_args *)actor->table},
                           actor->stream));
    }
    model_mix(to, from, mix);
}

static void fill(struct actor *actor, struct buffer *buffer, uint32_t first, uint32_t words) {
    uint32_t value = pick(actor, UINT32_MAX);
    for (uint32_t i = 0; i < words; i++) {
        buffer->expected[first + i] = value;
    }
    CUdeviceptr address = buffer->address + bytes_of(first);
    if (value % 2 == 0) {
        PERSIST(cuMemsetD32Async(address, value, words, actor->stream));
    } else {
        PERSIST(cuMemcpyAsync(address, (CUdeviceptr)(buffer->expected + first), bytes_of(words),
                              actor->stream));
    }
}

/* Allocates a buffer and initialises it. The first write may be a kernel's, through a hidden
 * pointer (tests/support/kernels.h). If memory runs out, the slot stays empty. */
static void create(struct actor *actor, struct buffer *buffer) {
    buffer->origin = pick(actor, 2) == 0 ? FROM_SEGMENT : pick(actor, ORIGINS);
    buffer->words = 128 * (1 + pick(actor, pick(actor, 4) == 0 ? 64 : SLOT_BYTES / 512));
    bool by_kernel = pick(actor, 3) == 0;
    CUresult result = CUDA_SUCCESS;
    if (buffer->origin == FROM_SEGMENT) {
        buffer->address = actor->segment + (size_t)(buffer - actor->buffers) * SLOT_BYTES;
        gpu_tensor_event(buffer->address, (int64_t)bytes_of(buffer->words));
    } else {
        result = buffer->origin == FROM_POOL
                     ? cuMemAllocAsync(&buffer->address, bytes_of(buffer->words), actor->stream)
                     : cuMemAlloc_v2(&buffer->address, bytes_of(buffer->words));
    }
    if (result != CUDA_ERROR_OUT_OF_MEMORY) {
        OK(result);
        buffer->expected = calloc(buffer->words, 4);
        if (by_kernel) {
            run_mix(actor, buffer, NULL, 1, 0);
        } else {
            fill(actor, buffer, 0, buffer->words);
        }
    }
}

static void forget(struct buffer *buffer) {
    free(buffer->expected);
    buffer->expected = NULL;
}

/* Frees a buffer. A freed tensor may be read up to the fourth launch after its free, even if the
 * thread synchronises in between: that is the grace period of safety rule 7 (docs/architecture.md).
 * Memory from a pool may be freed on another stream than the one that last used it. */
static void destroy(struct actor *actor, struct buffer *buffer, struct buffer *other) {
    if (buffer->origin == FROM_SEGMENT) {
        gpu_tensor_event(buffer->address, -(int64_t)bytes_of(buffer->words));
        if (pick(actor, 4) == 0) {
            OK(cuStreamSynchronize(actor->stream));
        }
        for (uint32_t left = other != NULL ? pick(actor, 5) : 0; left > 0; left--) {
            run_mix(actor, other, left == 1 ? buffer : NULL, STRIDE, 3);
        }
    } else if (buffer->origin == FROM_POOL) {
        actor_switch_stream(actor, actor->streams[pick(actor, STREAMS)]);
        OK(cuMemFreeAsync(buffer->address, actor->stream));
    } else {
        OK(cuMemFree_v2(buffer->address));
    }
    forget(buffer);
}

static void copy_rows(struct actor *actor, struct buffer *to, const struct buffer *from) {
    uint32_t words = MIN(to->words, from->words);
    uint32_t rows = 1 + pick(actor, 2) * pick(actor, 9);
    uint32_t pitch = words / rows;
    uint32_t width = 1 + pick(actor, pitch);
    CUDA_MEMCPY2D copy = {.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                          .srcDevice = from->address,
                          .srcPitch = bytes_of(pitch),
                          .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                          .dstDevice = to->address,
                          .dstPitch = bytes_of(pitch),
                          .dstXInBytes = bytes_of(pitch - width),
                          .WidthInBytes = bytes_of(width),
                          .Height = rows};
    PERSIST(cuMemcpy2DAsync_v2(&copy, actor->stream));
    for (size_t row = 0; row < rows; row++) {
        memcpy(to->expected + row * pitch + pitch - width, from->expected + row * pitch,
               bytes_of(width));
    }
}

/* Copies the start of the buffer to pinned memory and back, shifted by one word. */
static void copy_through_pinned(struct actor *actor, struct buffer *buffer) {
    uint32_t words = 1 + pick(actor, buffer->words - 1);
    PERSIST(cuMemcpyDtoHAsync_v2(actor->pinned, buffer->address, bytes_of(words), actor->stream));
    PERSIST(cuMemcpyAsync(buffer->address + 4, (CUdeviceptr)actor->pinned, bytes_of(words),
                          actor->stream));
    memmove(buffer->expected + 1, buffer->expected, bytes_of(words));
}

/* Submits work behind a wait that only this thread can release. The stream cannot drain meanwhile,
 * so the shim's own waits reach their deadline, and any call that blocked on the stream would
 * hang. */
static void work_behind_a_gate(struct actor *actor, struct buffer *to, const struct buffer *from) {
    uint32_t next = __atomic_load_n(actor->flag, __ATOMIC_RELAXED) + 1;
    uint32_t action = pick(actor, 4);
    PERSIST(cuStreamWaitValue32_v2(actor->stream, (CUdeviceptr)actor->flag, next,
                                   CU_STREAM_WAIT_VALUE_GEQ));
    if (action == 0 && from != NULL) {
        copy_rows(actor, to, from);
    } else if (action <= 1 || actor->pageable_waits) {
        copy_through_pinned(actor, to);
    } else if (action == 2) {
        fill(actor, to, 0, 1 + pick(actor, to->words));
    } else {
        run_mix(actor, to, from, STRIDE, 5);
    }
    __atomic_store_n(actor->flag, next, __ATOMIC_RELEASE);
}

/* Captures a graph that reads a tensor, frees the tensor, and launches other kernels before the
 * replay. The tensor's memory is not reused, so the replay must still find its bytes. */
static void replay_over_freed_tensor(struct actor *actor, struct buffer *to,
                                     struct buffer *tensor) {
    struct mix_args mix = mix_of(to, tensor, STRIDE, 7, 1);
    uint32_t copied = 1 + pick(actor, mix.words);
    CUgraph graph = NULL;
    CUgraphExec exec = NULL;
    CUstream side = gpu_stream();
    PERSIST(cuStreamBeginCapture_v2(side, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    OK(cuMemcpyAsync(to->address, tensor->address, bytes_of(copied), side));
    OK(gpu_launch(VETTED_MIX, &mix, side));
    OK(cuStreamEndCapture(side, &graph));
    OK(cuGraphInstantiateWithFlags(&exec, graph, 0));
    gpu_tensor_event(tensor->address, -(int64_t)bytes_of(tensor->words));
    for (int round = 0; round < 2 * BUFFERS; round++) {
        struct buffer *other = &actor->buffers[round % BUFFERS];
        if (other != tensor && other->expected != NULL) {
            run_mix(actor, other, NULL, STRIDE, 3);
        }
    }
    PERSIST(cuGraphLaunch(exec, actor->stream));
    memcpy(to->expected, tensor->expected, bytes_of(copied));
    model_mix(to, tensor, mix);
    forget(tensor);
    OK(cuGraphExecDestroy(exec));
    OK(cuGraphDestroy(graph));
    OK(cuStreamDestroy_v2(side));
}

/* Replaces a stream, and destroys the old stream while its work is still queued. */
static void replace_stream(struct actor *actor) {
    CUstream old = actor->streams[0];
    actor->streams[0] = gpu_stream();
    actor_switch_stream(actor, actor->streams[0]);
    OK(cuStreamDestroy_v2(old));
}

void actor_act(struct actor *actor) {
    struct buffer *buffer = &actor->buffers[pick(actor, BUFFERS)];
    struct buffer *other = &actor->buffers[pick(actor, BUFFERS)];
    uint32_t action = pick(actor, 36);
    other = other != buffer && other->expected != NULL ? other : NULL;
    if (buffer->expected == NULL) {
        create(actor, buffer);
    } else if (action >= 32) {
        upheavals_act(actor, buffer);
    } else if (action < 4) {
        destroy(actor, buffer, other);
    } else if (action < 6) {
        verify(actor, buffer);
    } else if (action < 8) {
        uint32_t first = pick(actor, buffer->words);
        fill(actor, buffer, first, 1 + pick(actor, buffer->words - first));
    } else if (action < 10) {
        actor_switch_stream(actor, actor->streams[pick(actor, STREAMS)]);
    } else if (action < 11) {
        replace_stream(actor);
    } else if (action < 13 && !actor->uses_graphs) {
        work_behind_a_gate(actor, buffer, other);
    } else if (action < 15 && other != NULL) {
        copy_rows(actor, buffer, other);
    } else if (action < 19 && actor->may_capture && other != NULL &&
               other->origin == FROM_SEGMENT) {
        replay_over_freed_tensor(actor, buffer, other);
    } else {
        run_mix(actor, buffer, other, STRIDE, 3);
    }
}

/* Every step draws the same random numbers, so that the launches settle into a repeating series
 * that memshim can predict. */
void *actor_run(void *argument) {
    struct actor *actor = argument;
    OK(cuCtxSetCurrent(actor->context));
    actor->streams[0] = gpu_stream();
    actor->streams[1] = actor->stream = gpu_stream();
    actor->streams[2] = CU_STREAM_PER_THREAD;
    actor->streams[3] = CU_STREAM_LEGACY;
    for (int step = 0; step < STEPS; step++) {
        uint64_t script = actor->seed;
        actor->may_capture = actor->uses_graphs && step >= STEPS - 2;
        for (int i = 0; i < ACTIONS_A_STEP; i++) {
            actor->random = random_below(&script, UINT32_MAX);
            actor_act(actor);
        }
    }
    for (struct buffer *buffer = actor->buffers; buffer < actor->buffers + BUFFERS; buffer++) {
        if (buffer->expected != NULL) {
            verify(actor, buffer);
            destroy(actor, buffer, NULL);
        }
    }
    return NULL;
}
