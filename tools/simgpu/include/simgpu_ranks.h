/* The interface between the NCCL stand-in (nccl/) and the simulated driver. The driver provides two
 * things:
 *
 * - A "meeting", which is the shared file through which the ranks of one communicator reach each
 *   other.
 * - The exchange kernel, which sends and receives a list of messages. The stand-in expresses every
 *   collective as such messages.
 *
 * The kernel is in the built-in module that SIMGPU_GEMM_IMAGE loads. Its only parameter is the
 * bitwise complement of the host address of a struct simgpu_exchange, which the driver copies at
 * the launch. A pager that scans the parameters therefore finds no buffer's address. */
#ifndef SIMGPU_RANKS_H
#define SIMGPU_RANKS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SIMGPU_EXCHANGE_KERNEL "ncclDevKernel_Generic"

enum { SIMGPU_MOST_RANKS = 8 };

/* simgpu_type is numbered like ncclDataType_t. The first four values of simgpu_combine are numbered
 * like ncclRedOp_t. */
enum simgpu_type {
    SIMGPU_I8,
    SIMGPU_U8,
    SIMGPU_I32,
    SIMGPU_U32,
    SIMGPU_I64,
    SIMGPU_U64,
    SIMGPU_F16,
    SIMGPU_F32,
    SIMGPU_F64,
    SIMGPU_BF16,
    SIMGPU_F8_E4M3,
    SIMGPU_F8_E5M2,
    SIMGPU_TYPES
};
enum simgpu_combine { SIMGPU_SUM, SIMGPU_PRODUCT, SIMGPU_MAX, SIMGPU_MIN, SIMGPU_REPLACE };

static inline size_t simgpu_type_bytes(enum simgpu_type type) {
    static const uint8_t sizes[SIMGPU_TYPES] = {1, 1, 4, 4, 8, 8, 2, 4, 8, 2, 1, 1};
    return sizes[type];
}

/* One rank's handle to a meeting. */
struct simgpu_meeting;

/* One send or receive. Messages between two ranks are matched in order, with one order for
 * collectives and another for point-to-point calls. A send completes only when the peer has
 * received it. */
struct simgpu_message {
    uint64_t address, size_bytes;
    int peer; /* the other rank, which may be this rank itself */
    bool is_send, is_collective;
    enum simgpu_type type;
    /* If `is_multiplied`, the sent elements are first multiplied by a scalar of their type. The
     * scalar is in device memory at `scalar_address`, or its bits are in `scalar` if that address
     * is 0. */
    bool is_multiplied;
    uint64_t scalar, scalar_address;
    /* How a received message is combined with the data already at `address`. The kernel applies its
     * receives in order when it ends. */
    enum simgpu_combine combine;
    unsigned divisor; /* the combined result is divided by this, unless it is 0 */
};

struct simgpu_exchange {
    struct simgpu_meeting *meeting;
    /* The traffic that NCCL's ring algorithm would put on this card's link. */
    uint64_t bytes_out, bytes_in;
    size_t count;
    struct simgpu_message *messages;
};

#pragma GCC visibility push(default)

/* Joins the meeting of all the ranks that pass the same `id`. Returns NULL if the meeting's file
 * cannot be created, locked or mapped. */
struct simgpu_meeting *simgpu_meeting_open(uint64_t id, int rank, int ranks);
/* These two functions perform an all-gather of one word on the host. simgpu_meeting_collect returns
 * false until every rank has posted its word. It then fills `words`, advances this process's clock
 * to the time of the latest post, and returns true. */
void simgpu_meeting_post(struct simgpu_meeting *meeting, uint64_t word);
bool simgpu_meeting_collect(struct simgpu_meeting *meeting, uint64_t words[SIMGPU_MOST_RANKS]);
/* Returns whether some rank has aborted, or has exited without closing the meeting. */
bool simgpu_meeting_is_broken(struct simgpu_meeting *meeting);
/* Leaves the meeting. If `aborts` is true, the meeting's queued kernels end without a result.
 * Otherwise the call waits for them. */
void simgpu_meeting_close(struct simgpu_meeting *meeting, bool aborts);

#pragma GCC visibility pop

#endif
