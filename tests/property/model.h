/* One thread of a random program, and the plain model that it is checked against.
 *
 * Each thread has buffers of its own and orders all its work, so the model is just a host copy of
 * each buffer, updated at submission. The threads' buffers share pages, and their work overlaps. */
#ifndef MEMSHIM_TESTS_MODEL_H
#define MEMSHIM_TESTS_MODEL_H

#include "tests/support/gpu.h"

enum { BUFFERS = 6, STREAMS = 4, SLOT_BYTES = 2560 * 1024 + 512 };

enum origin { FROM_CUMEMALLOC, FROM_POOL, FROM_SEGMENT, ORIGINS };

struct buffer {
    CUdeviceptr address;
    uint32_t words;
    enum origin origin;
    uint32_t *expected; /* NULL while the slot is empty */
};

struct actor {
    CUcontext context;
    CUcontext elder; /* another context, which this thread is to destroy; or NULL */
    uint64_t seed, random;
    bool uses_graphs, may_capture, is_alone, is_delegating;
    bool pageable_waits; /* so a copy from pageable memory must not be made behind a gate */
    unsigned unvetted_percent;
    CUstream streams[STREAMS];
    CUstream stream;
    CUevent event;
    CUdeviceptr segment; /* a slot for each buffer, as a framework's cache would have */
    CUdeviceptr table;   /* for hidden pointers */
    uint32_t *flag;
    uint32_t *pinned; /* of SLOT_BYTES */
    struct buffer buffers[BUFFERS];
};

enum { RETRIES = 20 };

/* Injected faults may make a call run out of memory, which must leave it undone. */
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

/* Later work follows all that the thread has submitted so far. */
void actor_switch_stream(struct actor *actor, CUstream next);
/* Takes one random action. */
void actor_act(struct actor *actor);
/* Runs the thread's whole life. Any wrong byte ends the process. */
void *actor_run(void *actor);

#endif
