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
    uint64_t seed, random;
    bool uses_graphs;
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

uint32_t random_below(uint64_t *state, uint32_t limit);
/* Runs the thread's whole life. Any wrong byte ends the process. */
void *actor_run(void *actor);

#endif
