/* Expresses each collective as messages between pairs of ranks. Every rank exchanges a message with
 * every rank, even if the message is empty, so that no rank finishes before all have arrived.
 * Reductions combine the data in the order of the ranks. */
#include "nccl.h"

#include <string.h>

enum { NO_OP = -1, EVERY_RANK = -1 };

struct call {
    uint64_t send, receive;
    size_t count;
    int type, op;
    int sender, receiver;             /* a rank, or EVERY_RANK */
    bool splits_send, splits_receive; /* the buffer has a block for each rank */
    struct communicator *comm;
    CUstream stream;
};

static bool is_among(int rank, int who) {
    return who == EVERY_RANK || rank == who;
}

static const struct multiplier *multiplier_of(const struct call *call) {
    unsigned index = (unsigned)(call->op - FIRST_CUSTOM_OP);
    return call->op >= FIRST_CUSTOM_OP && index < MOST_CUSTOM_OPS &&
                   call->comm->multipliers[index].is_used
               ? &call->comm->multipliers[index]
               : NULL;
}

static bool is_valid(const struct call *call) {
    const struct multiplier *multiplier = multiplier_of(call);
    return (unsigned)call->type < (call->op == NO_OP ? SIMGPU_TYPES : SIMGPU_F8_E4M3) &&
           (multiplier != NULL ? (int)multiplier->type == call->type
                               : call->op >= NO_OP && call->op < FIRST_CUSTOM_OP) &&
           call->sender >= EVERY_RANK && call->sender < call->comm->ranks &&
           call->receiver >= EVERY_RANK && call->receiver < call->comm->ranks;
}

static void add_pair(struct task *task, const struct call *call, int peer) {
    const struct communicator *comm = call->comm;
    const struct multiplier *multiplier = multiplier_of(call);
    uint64_t block_bytes = call->count * simgpu_type_bytes(call->type);
    struct simgpu_message sent = {.peer = peer, .is_collective = true, .type = call->type};
    struct simgpu_message received = sent;
    sent.is_send = true;
    if (is_among(comm->rank, call->sender) && is_among(peer, call->receiver)) {
        sent.address = call->send + (call->splits_send ? (uint64_t)peer * block_bytes : 0);
        sent.size_bytes = block_bytes;
    }
    if (multiplier != NULL) {
        sent.is_multiplied = true;
        sent.scalar = multiplier->scalar;
        sent.scalar_address = multiplier->scalar_address;
    }
    if (is_among(peer, call->sender) && is_among(comm->rank, call->receiver)) {
        received.address =
            call->receive + (call->splits_receive ? (uint64_t)peer * block_bytes : 0);
        received.size_bytes = block_bytes;
    }
    received.combine = call->op == NO_OP || peer == 0 ? SIMGPU_REPLACE
                       : call->op < OP_AVERAGE        ? (enum simgpu_combine)call->op
                                                      : SIMGPU_SUM;
    received.divisor =
        call->op == OP_AVERAGE && peer == comm->ranks - 1 ? (unsigned)comm->ranks : 0;
    task->messages[task->count++] = sent;
    task->messages[task->count++] = received;
    task->bytes_out += peer != comm->rank ? sent.size_bytes : 0;
    task->bytes_in += peer != comm->rank ? received.size_bytes : 0;
}

/* The link traffic is normally the sum of the messages. For all-reduce, broadcast and reduce,
 * NCCL's ring algorithm loads the links differently, so the ring's figure is used. */
static int collective(struct call call) {
    if (communicator_check(call.comm) != SUCCESS || !is_valid(&call)) {
        return INVALID_ARGUMENT;
    }
    struct task task = {call.comm, .stream = call.stream};
    for (int peer = 0; peer < call.comm->ranks; peer++) {
        add_pair(&task, &call, peer);
    }
    uint64_t ranks = (uint64_t)call.comm->ranks;
    if (!call.splits_send && !call.splits_receive && ranks > 1) {
        uint64_t bytes = call.count * simgpu_type_bytes(call.type);
        bool is_all_reduce = call.sender == EVERY_RANK && call.receiver == EVERY_RANK;
        task.bytes_out = task.bytes_in = is_all_reduce ? 2 * bytes * (ranks - 1) / ranks : bytes;
    }
    return call.count > 0 ? group_add(&task) : SUCCESS;
}

#define LIST(...) __VA_ARGS__
#define COLLECTIVE(name, parameters, ...)                                                       \
    EXPORTED int name(const void *send, void *receive, size_t count, int type, LIST parameters, \
                      CUstream stream) {                                                        \
        return collective((struct call){(uint64_t)send, (uint64_t)receive, count, type,         \
                                        __VA_ARGS__, .comm = comm, stream});                    \
    }                                                                                           \
    EXPORTED int name##Config(const void *send, void *receive, size_t count, int type,          \
                              LIST parameters, CUstream stream, const void *config) {           \
        (void)config;                                                                           \
        return collective((struct call){(uint64_t)send, (uint64_t)receive, count, type,         \
                                        __VA_ARGS__, .comm = comm, stream});                    \
    }
#define COMM struct communicator *comm
/* Maps a negative root to an invalid rank, so that -1 is not mistaken for EVERY_RANK. */
#define ROOT (root >= 0 ? root : SIMGPU_MOST_RANKS)

COLLECTIVE(ncclAllReduce, (int op, COMM), op, EVERY_RANK, EVERY_RANK)
COLLECTIVE(ncclReduceScatter, (int op, COMM), op, EVERY_RANK, EVERY_RANK, .splits_send = true)
COLLECTIVE(ncclAllGather, (COMM), NO_OP, EVERY_RANK, EVERY_RANK, .splits_receive = true)
COLLECTIVE(ncclAlltoAll, (COMM), NO_OP, EVERY_RANK, EVERY_RANK, true, true)
COLLECTIVE(ncclBroadcast, (int root, COMM), NO_OP, ROOT, EVERY_RANK)
COLLECTIVE(ncclReduce, (int op, int root, COMM), op, EVERY_RANK, ROOT)
COLLECTIVE(ncclGather, (int root, COMM), NO_OP, EVERY_RANK, ROOT, .splits_receive = true)
COLLECTIVE(ncclScatter, (int root, COMM), NO_OP, ROOT, EVERY_RANK, .splits_send = true)

EXPORTED int ncclBcast(void *buffer, size_t count, int type, int root, COMM, CUstream stream) {
    return ncclBroadcast(buffer, buffer, count, type, root, comm, stream);
}

static int point_to_point(const void *buffer, size_t count, int type, int peer, COMM,
                          CUstream stream, bool is_send) {
    if (communicator_check(comm) != SUCCESS || (unsigned)type >= SIMGPU_TYPES || peer < 0 ||
        peer >= comm->ranks) {
        return INVALID_ARGUMENT;
    }
    uint64_t bytes = count * simgpu_type_bytes(type);
    struct task task = {comm, .stream = stream, .count = 1};
    task.messages[0] = (struct simgpu_message){
        (uint64_t)buffer, bytes, peer, is_send, .type = type, .combine = SIMGPU_REPLACE};
    *(is_send ? &task.bytes_out : &task.bytes_in) = peer != comm->rank ? bytes : 0;
    return group_add(&task);
}

EXPORTED int ncclSend(const void *send, size_t count, int type, int peer, COMM, CUstream stream) {
    return point_to_point(send, count, type, peer, comm, stream, true);
}

EXPORTED int ncclRecv(void *receive, size_t count, int type, int peer, COMM, CUstream stream) {
    return point_to_point(receive, count, type, peer, comm, stream, false);
}

/* A `residence` of 0 (ncclScalarDevice) means that the scalar is in device memory. */
EXPORTED int ncclRedOpCreatePreMulSum(int *op, void *scalar, int type, int residence, COMM) {
    if (communicator_check(comm) != SUCCESS || (unsigned)type >= SIMGPU_F8_E4M3) {
        return INVALID_ARGUMENT;
    }
    for (int i = 0; i < MOST_CUSTOM_OPS; i++) {
        struct multiplier *multiplier = &comm->multipliers[i];
        if (!multiplier->is_used) {
            *multiplier = (struct multiplier){
                true, type, .scalar_address = residence == 0 ? (uint64_t)scalar : 0};
            if (residence != 0) {
                memcpy(&multiplier->scalar, scalar, simgpu_type_bytes(type));
            }
            *op = FIRST_CUSTOM_OP + i;
            return SUCCESS;
        }
    }
    return INTERNAL_ERROR;
}

EXPORTED int ncclRedOpDestroy(int op, COMM) {
    if (comm == NULL || multiplier_of(&(struct call){.op = op, .comm = comm}) == NULL) {
        return INVALID_ARGUMENT;
    }
    comm->multipliers[op - FIRST_CUSTOM_OP].is_used = false;
    return SUCCESS;
}
