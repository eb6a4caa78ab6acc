/* One thread of a random program (an "actor"), and the reference model that its results are checked
 * against. main.c runs up to three actors at once.
 *
 * Each actor has buffers of its own and orders all its work, even across streams. So the model is
 * simply a copy of each buffer in host memory, which is updated when work is submitted. The buffers
 * of different actors share pages, and their work runs concurrently. */
#ifndef MEMSHIM_TESTS_MODEL_H
#define MEMSHIM_TESTS_MODEL_H

#include "tests/support/gpu.h"

enum { BUFFERS = 6, STREAMS = 4, SLOT_BYTES = 2560 * 1024 + 512 };

/* A buffer comes from cuMemAlloc, from cuMemAllocAsync, or from the actor's segment as a tensor. */
enum origin { FROM_CUMEMALLOC, FROM_POOL, FROM_SEGMENT, ORIGINS };

struct buffer {
    CUdeviceptr address;
    uint32_t words;
    enum origin origin;
    uint32_t *expected; /* the model's copy of the contents; NULL while the slot is empty */
};

struct actor {
    CUcontext context;
    CUcontext elder; /* another context, which this thread may destroy; or NULL */
    uint64_t seed, random;
    bool uses_graphs, may_capture, is_alone, is_delegating;
    /* A copy from pageable memory may wait for its stream, so the actor must not make such a copy
     * behind a gate (gpu_gate). */
    bool pageable_waits;
    /* The percentage of launches that use an unbounded kernel. */
    unsigned unvetted_percent;
    CUstream streams[STREAMS];
    /* The stream that gets the next work. */
    CUstream stream;
    CUevent event;
    CUdeviceptr segment; /* one allocation with a slot for each buffer, like a framework's cache */
    CUdeviceptr table;   /* holds the mix_args that a CHASE kernel loads */
    uint32_t *flag;
    uint32_t *pinned; /* SLOT_BYTES of pinned host memory */
    struct buffer buffers[BUFFERS];
};

enum { RETRIES = 20 };

/* Repeats a call that runs out of memory, up to RETRIES times, and then expects success. Injected
 * faults can cause that error, and a call that returns the error must have had no effect. */
#define PERSIST(call)                                                                          \
    do {                                                                                       \
        CUresult outcome = CUDA_ERROR_OUT_OF_MEMORY;                                           \
        for (int tries = 0; tries < RETRIES && outcome == CUDA_ERROR_OUT_OF_MEMORY; tries++) { \
            outcome = (call);                                                                  \
        }                                                                                      \
        gpu_expect(outcome, CUDA_SUCCESS, #call, __FILE__, __LINE__);                          \
    } while (0)

static inline uint32_t pick(struct actor *actor, uint32_t limit) {
    return random_below(&actor->random, limit);
}

/* Makes `next` the actor's stream, and orders its work after all that the actor has submitted. */
void actor_switch_stream(struct actor *actor, CUstream next);
/* Takes one random action. */
void actor_act(struct actor *actor);
/* The start routine of an actor's thread. It runs all the steps, checks and frees the buffers, and
 * returns NULL. It aborts if any byte is wrong. */
void *actor_run(void *actor);

#endif
