/* Hooks on the NCCL calls that give the GPU work. Each hook works out which bytes this rank's
 * kernel uses, following the descriptions in nccl.h. The hook adds those ranges to the current
 * group (groups.h), and counts their size for the report. */
#include "shim/frameworks/nccl/groups.h"
#include "shim/frameworks/nccl/hook.h"
#include "shim/lookup/driver.h"
#include "shim/lookup/links.h"
#include "shim/profiler/profiler.h"

#include <dlfcn.h>

enum { NO_OP = -1, NO_ROOT = -1 };

/* How many blocks of `count` elements a buffer holds. */
enum blocks { NO_BLOCK, ONE_BLOCK, BLOCK_A_RANK };

/* The layout of the send buffer and the receive buffer in one kind of call. */
struct shape {
    const char *name;
    enum collective_kind kind;
    enum blocks sent, received;
    bool only_root_sends, only_root_receives;
};

static const struct shape
    AllGather = {"AllGather", COLLECTIVE_ALL_GATHER, .sent = ONE_BLOCK, .received = BLOCK_A_RANK},
    AlltoAll = {"AlltoAll", COLLECTIVE_ALL_TO_ALL, .sent = BLOCK_A_RANK, .received = BLOCK_A_RANK},
    AllReduce = {"AllReduce", COLLECTIVE_ALL_REDUCE, .sent = ONE_BLOCK, .received = ONE_BLOCK},
    ReduceScatter = {"ReduceScatter", COLLECTIVE_REDUCE_SCATTER, .sent = BLOCK_A_RANK,
                     .received = ONE_BLOCK},
    Broadcast = {"Broadcast", COLLECTIVE_BROADCAST, ONE_BLOCK, ONE_BLOCK, .only_root_sends = true},
    Reduce = {"Reduce", COLLECTIVE_REDUCE, ONE_BLOCK, ONE_BLOCK, .only_root_receives = true},
    Gather = {"Gather", COLLECTIVE_POINT_TO_POINT, ONE_BLOCK, BLOCK_A_RANK,
              .only_root_receives = true},
    Scatter = {"Scatter", COLLECTIVE_POINT_TO_POINT, BLOCK_A_RANK, ONE_BLOCK,
               .only_root_sends = true},
    Send = {"Send", COLLECTIVE_POINT_TO_POINT, .sent = ONE_BLOCK},
    Recv = {"Recv", COLLECTIVE_POINT_TO_POINT, .received = ONE_BLOCK};

struct arguments {
    const struct shape *shape; /* NULL for a one-sided call, which is left unbounded */
    const void *send, *receive;
    size_t count;
    int type, op, root;
    void *comm, *stream;
};

/* A reduction operator from ncclRedOpCreatePreMulSum. If the operator's scalar is in device memory,
 * the collective's kernel reads that memory too. */
struct multiplier {
    struct multiplier *next;
    const void *comm;
    int op;
    struct nccl_range scalar;
};

static struct multiplier *multipliers;

/* Returns the size of an ncclDataType_t, or 0 if the type is not known. */
static uint64_t element_bytes(int type) {
    static const uint8_t sizes[ncclNumTypes] = {1, 1, 4, 4, 8, 8, 2, 4, 8, 2, 1, 1};
    return (unsigned)type < COUNT(sizes) ? sizes[type] : 0;
}

/* Returns the list link that points to the operator's record, or the final NULL link if there is no
 * such record. */
static struct multiplier **link_to(const void *comm, int op) {
    struct multiplier **link = &multipliers;
    while (*link != NULL && ((*link)->comm != comm || (*link)->op != op)) {
        link = &(*link)->next;
    }
    return link;
}

static void describe(struct nccl_call *call, struct arguments given) {
    const struct shape *shape = given.shape;
    int ranks = 0;
    int rank = 0;
    int device = NO_DEVICE;
    uint64_t all_bytes = 0;
    if (shape == NULL || given.comm == NULL ||
        CALL_NCCL(ncclCommCount, given.comm, &ranks) != ncclSuccess ||
        CALL_NCCL(ncclCommUserRank, given.comm, &rank) != ncclSuccess ||
        CALL_NCCL(ncclCommCuDevice, given.comm, &device) != ncclSuccess ||
        __builtin_mul_overflow(given.count, element_bytes(given.type) * (uint64_t)ranks,
                               &all_bytes)) {
        return;
    }
    groups_note_device(device);
    const uint64_t bytes_of[] = {
        [ONE_BLOCK] = given.count * element_bytes(given.type), [BLOCK_A_RANK] = all_bytes};
    bool is_root = rank == given.root;
    call->name = shape->name;
    call->ranges[0] = (struct nccl_range){
        given.send, is_root || !shape->only_root_sends ? bytes_of[shape->sent] : 0};
    call->ranges[1] = (struct nccl_range){
        given.receive, is_root || !shape->only_root_receives ? bytes_of[shape->received] : 0};
    process_lock();
    const struct multiplier *multiplier = *link_to(given.comm, given.op);
    call->ranges[2] = multiplier != NULL ? multiplier->scalar : (struct nccl_range){0};
    call->is_understood =
        element_bytes(given.type) > 0 && (given.op < ncclNumOps || multiplier != NULL);
    profiler_count_collective(shape->kind,
                              MAX(call->ranges[0].size_bytes, call->ranges[1].size_bytes));
    process_unlock();
}

/* Returns whether NCCL's internal memory is passed through to the driver. NCCL's kernels use that
 * memory too, and it appears in no call's arguments, so a collective is bounded only if the memory
 * is not paged. memshim recognises the memory only if a library with NCCL's name allocates it
 * directly (shim/hooks/requester.c), and not if a shared CUDA runtime allocates it on NCCL's
 * behalf. */
static bool keeps_own_memory_unpaged(void) {
    static const void *known_to; /* the ncclGroupEnd of the library that last passed this check */
    const void *function = REAL_IN("libnccl", ncclGroupEnd);
    if (function == NULL || __atomic_load_n(&known_to, __ATOMIC_RELAXED) == function) {
        return function != NULL;
    }
    void *handle = links_hold_library_of(function);
    bool keeps = handle != NULL && dlsym_real()(handle, "cudaMalloc") == NULL &&
                 strncmp(links_library_of(function).name, "libnccl", strlen("libnccl")) == 0;
    if (handle != NULL) {
        dlclose(handle);
    }
    dlerror();
    __atomic_store_n(&known_to, keeps ? function : NULL, __ATOMIC_RELAXED);
    return keeps;
}

static void enter(struct arguments given) {
    struct nccl_call call = {"one-sided", given.comm,
                             .stream = stream_or_default(given.stream, false)};
    if (process_mode() != MODE_OFF) {
        describe(&call, given);
        call.is_understood &= keeps_own_memory_unpaged();
    }
    groups_enter(&call);
}

static int leave(int result) {
    groups_leave(result);
    return result;
}

#define LIST(...) __VA_ARGS__
#define HOOK(symbol, parameters, passed, ...)                                   \
    int symbol parameters {                                                     \
        ENTER_NCCL();                                                           \
        enter((struct arguments){__VA_ARGS__, .comm = comm, .stream = stream}); \
        return leave(CALL_NCCL(symbol, LIST passed));                           \
    }
#define HOOK_BOTH(name, parameters, passed, op, root)                                            \
    HOOK(nccl##name, (NCCL_BUFFERS, LIST parameters), (send, receive, count, type, LIST passed), \
         &(name), send, receive, count, type, op, root)                                          \
    HOOK(nccl##name##Config, (NCCL_BUFFERS, LIST parameters, const void *config),                \
         (send, receive, count, type, LIST passed, config), &(name), send, receive, count, type, \
         op, root)
#define PLAIN(name) HOOK_BOTH(name, (NCCL_QUEUE), (comm, stream), NO_OP, NO_ROOT)
#define WITH_OP(name) HOOK_BOTH(name, (int op, NCCL_QUEUE), (op, comm, stream), op, NO_ROOT)
#define WITH_ROOT(name) HOOK_BOTH(name, (int root, NCCL_QUEUE), (root, comm, stream), NO_OP, root)
#define WITH_BOTH(name) \
    HOOK_BOTH(name, (int op, int root, NCCL_QUEUE), (op, root, comm, stream), op, root)

NCCL_COLLECTIVES(PLAIN, WITH_OP, WITH_ROOT, WITH_BOTH)

HOOK(ncclBcast, (void *buffer, size_t count, int type, int root, NCCL_QUEUE),
     (buffer, count, type, root, comm, stream), &Broadcast, buffer, buffer, count, type, NO_OP,
     root)
HOOK(ncclSend, (const void *send, size_t count, int type, int peer, NCCL_QUEUE),
     (send, count, type, peer, comm, stream), &Send, send, NULL, count, type, NO_OP, NO_ROOT)
HOOK(ncclRecv, (void *receive, size_t count, int type, int peer, NCCL_QUEUE),
     (receive, count, type, peer, comm, stream), &Recv, NULL, receive, count, type, NO_OP, NO_ROOT)
HOOK(ncclPutSignal,
     (const void *send, size_t count, int type, int peer, void *window, size_t offset, int signal,
      int context, unsigned flags, NCCL_QUEUE),
     (send, count, type, peer, window, offset, signal, context, flags, comm, stream), .shape = NULL)
HOOK(ncclSignal, (int peer, int signal, int context, unsigned flags, NCCL_QUEUE),
     (peer, signal, context, flags, comm, stream), .shape = NULL)
HOOK(ncclWaitSignal, (int count, void *signals, NCCL_QUEUE), (count, signals, comm, stream),
     .shape = NULL)

int ncclGroupStart(void) {
    ENTER_NCCL();
    int result = CALL_NCCL(ncclGroupStart);
    if (result == ncclSuccess) {
        groups_start();
    }
    return result;
}

int ncclGroupEnd(void) {
    ENTER_NCCL();
    groups_enter(NULL);
    return leave(CALL_NCCL(ncclGroupEnd));
}

int ncclGroupSimulateEnd(void *estimate) {
    ENTER_NCCL();
    groups_enter(NULL);
    return leave(CALL_NCCL(ncclGroupSimulateEnd, estimate));
}

static void forget_multiplier(const void *comm, int op) {
    struct multiplier **link = link_to(comm, op);
    struct multiplier *multiplier = *link;
    if (multiplier != NULL) {
        *link = multiplier->next;
        free(multiplier);
    }
}

/* Any old record of the operator is dropped first. Destroying a communicator destroys its
 * operators, and a later communicator may get the same address and the same operator numbers. */
int ncclRedOpCreatePreMulSum(int *op, void *scalar, int type, int residence, void *comm) {
    ENTER_NCCL();
    int result = CALL_NCCL(ncclRedOpCreatePreMulSum, op, scalar, type, residence, comm);
    if (result == ncclSuccess && process_mode() != MODE_OFF) {
        process_lock();
        forget_multiplier(comm, *op);
        struct multiplier *multiplier = malloc(sizeof *multiplier);
        if (multiplier != NULL) {
            *multiplier = (struct multiplier){
                multipliers,
                comm,
                *op,
                {scalar, residence == ncclScalarDevice ? element_bytes(type) : 0}};
            multipliers = multiplier;
        }
        process_unlock();
    }
    return result;
}

int ncclRedOpDestroy(int op, void *comm) {
    ENTER_NCCL();
    if (process_mode() != MODE_OFF) {
        process_lock();
        forget_multiplier(comm, op);
        process_unlock();
    }
    return CALL_NCCL(ncclRedOpDestroy, op, comm);
}
