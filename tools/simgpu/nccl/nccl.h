/* A stand-in for NCCL's public API, preloaded over the real library. It keeps NCCL's rules for
 * groups, streams and non-blocking communicators, and leaves the bytes and the time to the driver
 * (simgpu_ranks.h). Like the real one, it finds the driver at run time and allocates its own
 * buffers. */
#ifndef SIMGPU_NCCL_H
#define SIMGPU_NCCL_H

#include "simgpu_ranks.h"

#include <cuda.h>

#define EXPORTED __attribute__((visibility("default")))

/* The negative value makes the type signed, as NCCL's callers take it to be. */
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

void *nccl_driver_symbol(void **cache, const char *name);

#define DRIVER(name)                                             \
    ({                                                           \
        static void *cached;                                     \
        (__typeof__(&(name)))nccl_driver_symbol(&cached, #name); \
    })

struct multiplier {
    bool is_used;
    enum simgpu_type type;
    uint64_t scalar, scalar_address;
};

struct communicator {
    struct simgpu_meeting *meeting;
    uint64_t id, splits;
    int rank, ranks, device;
    bool is_blocking;
    int state;     /* an enum result, which another thread may set */
    int is_ending; /* set by an abort, to end a join */
    CUcontext context;
    CUdeviceptr buffers;
    CUevent last_kernel; /* a communicator's kernels run in order, whatever their streams */
    struct multiplier multipliers[MOST_CUSTOM_OPS];
};

/* One call that is waiting for the end of its group. */
struct task {
    struct communicator *comm;
    bool joins; /* it is the communicator's creation, and has no messages */
    CUstream stream;
    uint64_t bytes_out, bytes_in;
    size_t count;
    struct simgpu_message messages[2 * SIMGPU_MOST_RANKS];
};

/* Adds the task to the thread's group, or runs it as a group of its own. */
enum result group_add(const struct task *task);
/* Waits until all the ranks have posted a word. */
enum result communicator_collect(struct communicator *comm, uint64_t words[SIMGPU_MOST_RANKS]);
/* INVALID_ARGUMENT unless calls may be made on it now. */
enum result communicator_check(const struct communicator *comm);

#endif
