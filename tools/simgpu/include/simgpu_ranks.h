/* What simgpu's driver does for the NCCL stand-in: it lets the ranks of a communicator meet, and
 * runs a kernel that exchanges messages between them. The kernel is in the same built-in module as
 * the matmul. Its one parameter is the complement of the address of a `struct simgpu_exchange`,
 * which is copied at the launch, so no buffer's address shows. */
#ifndef SIMGPU_RANKS_H
#define SIMGPU_RANKS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define SIMGPU_EXCHANGE_KERNEL "ncclDevKernel_Generic"

enum { SIMGPU_MOST_RANKS = 8 };

/* These two are numbered as in nccl.h. */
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

/* One rank's view of a communicator. */
struct simgpu_meeting;

/* Messages between two ranks are matched in order, those of collectives apart from the others. A
 * send ends only when it has been received. */
struct simgpu_message {
    uint64_t address, size_bytes;
    int peer; /* which may be the rank itself */
    bool is_send, is_collective;
    enum simgpu_type type;
    /* A send may first be multiplied by a scalar of its type, which is given or is in device
     * memory. */
    bool is_multiplied;
    uint64_t scalar, scalar_address;
    /* When the kernel ends, each receive in turn is combined with what is at its address. */
    enum simgpu_combine combine;
    unsigned divisor; /* of the result; 0 for none */
};

struct simgpu_exchange {
    struct simgpu_meeting *meeting;
    uint64_t bytes_out, bytes_in; /* that NCCL's ring would put on this card's link */
    size_t count;
    struct simgpu_message *messages;
};

#pragma GCC visibility push(default)

/* The ranks that give the same `id` meet. NULL if their file cannot be made. */
struct simgpu_meeting *simgpu_meeting_open(uint64_t id, int rank, int ranks);
/* An all-gather of one word on the host. The second returns false until every rank has posted its
 * word, and then brings this process's clock up to the latest of theirs. */
void simgpu_meeting_post(struct simgpu_meeting *meeting, uint64_t word);
bool simgpu_meeting_collect(struct simgpu_meeting *meeting, uint64_t words[SIMGPU_MOST_RANKS]);
/* Whether some rank has aborted, or has ended without closing the meeting. */
bool simgpu_meeting_is_broken(struct simgpu_meeting *meeting);
/* With `aborts`, the kernels that are queued end without a result. Otherwise it waits for them. */
void simgpu_meeting_close(struct simgpu_meeting *meeting, bool aborts);

#pragma GCC visibility pop

#endif
