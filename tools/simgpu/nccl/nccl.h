/* The internal header of a stand-in for NCCL's public API, which is preloaded over the real
 * library. The stand-in follows NCCL's rules for groups, streams and non-blocking communicators. It
 * leaves data movement and timing to the simulated driver (see simgpu_ranks.h). Like the real
 * library, it loads the driver at run time and allocates its own device buffers. */
#ifndef SIMGPU_NCCL_H
#define SIMGPU_NCCL_H

#include "simgpu_ranks.h"

#include <cuda.h>

#define EXPORTED __attribute__((visibility("default")))

/* The values of ncclResult_t. NOT_A_RESULT only makes the type signed, as NCCL's callers expect. */
enum result {
    NOT_A_RESULT = -1,
    SUCCESS,
    CUDA_FAILED,
    SYSTEM_ERROR,
    INTERNAL_ERROR,
    INVALID_ARGUMENT,
    INVALID_USAGE,
    REMOTE_ERROR,
    IN_PROGRESS
};

enum { OP_AVERAGE = 4, FIRST_CUSTOM_OP = 5, MOST_CUSTOM_OPS = 64 };

/* Returns the named function of libcuda.so.1, and keeps it in `*cache` for later calls. */
void *nccl_driver_symbol(void **cache, const char *name);

#define DRIVER(name)                                             \
    ({                                                           \
        static void *cached;                                     \
        (__typeof__(&(name)))nccl_driver_symbol(&cached, #name); \
    })

/* A reduction from ncclRedOpCreatePreMulSum. struct simgpu_message explains the scalar's fields. */
struct multiplier {
    bool is_used;
    enum simgpu_type type;
    uint64_t scalar, scalar_address;
};

struct communicator {
    struct simgpu_meeting *meeting;
    /* The meeting's id, and the number of ncclCommSplit calls so far. */
    uint64_t id, splits;
    int rank, ranks, device;
    bool is_blocking;
    int state;     /* an enum result, which another thread may set */
    int is_ending; /* set by ncclCommAbort, to stop a wait for the other ranks */
    CUcontext context;
    CUdeviceptr buffers; /* never accessed; models the memory that NCCL allocates */
    /* Recorded after each kernel, so that the communicator's kernels run in order even on different
     * streams. */
    CUevent last_kernel;
    struct multiplier multipliers[MOST_CUSTOM_OPS];
};

/* One call that is waiting for the end of its group. */
struct task {
    struct communicator *comm;
    /* The task creates the communicator by waiting for the other ranks, and has no messages. */
    bool joins;
    CUstream stream;
    uint64_t bytes_out, bytes_in; /* traffic on this card's link */
    size_t count;
    struct simgpu_message messages[2 * SIMGPU_MOST_RANKS];
};

/* Adds a copy of the task to this thread's open group. If no group is open, runs the task as a
 * group of its own and returns the result, which is IN_PROGRESS for a non-blocking communicator.
 * Returns INVALID_ARGUMENT if the group would mix blocking and non-blocking communicators. */
enum result group_add(const struct task *task);
/* Waits until every rank has called simgpu_meeting_post, and fills `words`. Returns REMOTE_ERROR if
 * a rank aborts or exits first. */
enum result communicator_collect(struct communicator *comm, uint64_t words[SIMGPU_MOST_RANKS]);
/* Returns SUCCESS if the communicator is ready for calls. Returns INVALID_ARGUMENT if it is NULL,
 * has failed, or has a non-blocking call in progress. */
enum result communicator_check(const struct communicator *comm);

#endif
