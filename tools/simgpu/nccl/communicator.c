/* Creates, queries, splits and destroys NCCL communicators. */
#include "nccl.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* On an H200, NCCL 2.28 allocated 16 MiB for a communicator of two ranks. */
enum { BUFFER_BYTES = 16 << 20, POLL_US = 200, NO_COLOR = -1 };

struct unique_id {
    uint64_t number;
    char rest[120];
};

/* The leading fields of ncclConfig_t. */
struct config {
    size_t size;
    unsigned magic, version;
    int blocking;
};

void *nccl_driver_symbol(void **cache, const char *name) {
    void *function = __atomic_load_n(cache, __ATOMIC_RELAXED);
    if (function == NULL) {
        function = dlsym(dlopen("libcuda.so.1", RTLD_NOW), name);
        __atomic_store_n(cache, function, __ATOMIC_RELAXED);
    }
    return function;
}

static enum result state_of(const struct communicator *comm) {
    return __atomic_load_n(&comm->state, __ATOMIC_ACQUIRE);
}

enum result communicator_check(const struct communicator *comm) {
    return comm != NULL && state_of(comm) == SUCCESS ? SUCCESS : INVALID_ARGUMENT;
}

enum result communicator_collect(struct communicator *comm, uint64_t words[SIMGPU_MOST_RANKS]) {
    while (!DRIVER(simgpu_meeting_collect)(comm->meeting, words)) {
        if (__atomic_load_n(&comm->is_ending, __ATOMIC_ACQUIRE) ||
            DRIVER(simgpu_meeting_is_broken)(comm->meeting)) {
            return DRIVER(simgpu_meeting_collect)(comm->meeting, words) ? SUCCESS : REMOTE_ERROR;
        }
        usleep(POLL_US);
    }
    return SUCCESS;
}

EXPORTED int ncclGetUniqueId(struct unique_id *id) {
    *id = (struct unique_id){0};
    return getentropy(&id->number, sizeof id->number) == 0 ? SUCCESS : SYSTEM_ERROR;
}

static bool is_blocking(const struct config *config, bool otherwise) {
    const char *variable = getenv("NCCL_COMM_BLOCKING");
    return variable != NULL                                ? strcmp(variable, "0") != 0
           : config != NULL && config->blocking != INT_MIN ? config->blocking != 0
                                                           : otherwise;
}

/* Gives the communicator its context, device, event and buffer. If the thread has no current
 * context, a call to cudaFree(NULL) has the CUDA runtime make one current. */
static CUresult equip(struct communicator *comm) {
    CUresult result = DRIVER(cuInit)(0) ?: DRIVER(cuCtxGetCurrent)(&comm->context);
    int (*runtime_free)(void *) = dlsym(RTLD_DEFAULT, "cudaFree");
    if (result == CUDA_SUCCESS && comm->context == NULL && runtime_free != NULL) {
        runtime_free(NULL);
        result = DRIVER(cuCtxGetCurrent)(&comm->context);
    }
    result = result ?: DRIVER(cuCtxGetDevice)(&comm->device);
    result = result ?: DRIVER(cuEventCreate)(&comm->last_kernel, CU_EVENT_DISABLE_TIMING);
    return result ?: DRIVER(cuMemAlloc_v2)(&comm->buffers, BUFFER_BYTES);
}

static enum result create(struct communicator **created, struct communicator wanted) {
    if (created == NULL || wanted.ranks > SIMGPU_MOST_RANKS || wanted.rank < 0 ||
        wanted.rank >= wanted.ranks) {
        return INVALID_ARGUMENT;
    }
    if (equip(&wanted) != CUDA_SUCCESS) {
        return CUDA_FAILED;
    }
    struct communicator *comm = malloc(sizeof *comm);
    if (comm == NULL || (wanted.meeting = DRIVER(simgpu_meeting_open)(wanted.id, wanted.rank,
                                                                      wanted.ranks)) == NULL) {
        free(comm);
        return SYSTEM_ERROR;
    }
    *created = memcpy(comm, &wanted, sizeof wanted);
    DRIVER(simgpu_meeting_post)(comm->meeting, 0);
    return group_add(&(struct task){comm, .joins = true});
}

EXPORTED int ncclCommInitRankConfig(struct communicator **comm, int ranks, struct unique_id id,
                                    int rank, const struct config *config) {
    return create(
        comm, (struct communicator){
                  .id = id.number, .rank = rank, ranks, .is_blocking = is_blocking(config, true)});
}

EXPORTED int ncclCommInitRank(struct communicator **comm, int ranks, struct unique_id id,
                              int rank) {
    return ncclCommInitRankConfig(comm, ranks, id, rank, NULL);
}

EXPORTED int ncclCommInitRankScalable(struct communicator **comm, int ranks, int rank, int id_count,
                                      struct unique_id *ids, const struct config *config) {
    return id_count > 0 ? ncclCommInitRankConfig(comm, ranks, ids[0], rank, config)
                        : INVALID_ARGUMENT;
}

EXPORTED int ncclGroupStart(void);
EXPORTED int ncclGroupEnd(void);
EXPORTED int ncclGroupSimulateEnd(void *estimate);

EXPORTED int ncclCommInitAll(struct communicator **comms, int count, const int *ordinals) {
    struct unique_id id;
    int result = ncclGetUniqueId(&id) ?: DRIVER(cuInit)(0) == CUDA_SUCCESS ? SUCCESS : CUDA_FAILED;
    ncclGroupStart();
    for (int i = 0; i < count && result == SUCCESS; i++) {
        CUcontext context = NULL;
        if (DRIVER(cuDevicePrimaryCtxRetain)(&context, ordinals != NULL ? ordinals[i] : i) !=
                CUDA_SUCCESS ||
            DRIVER(cuCtxPushCurrent_v2)(context) != CUDA_SUCCESS) {
            result = CUDA_FAILED;
        } else {
            result = ncclCommInitRank(&comms[i], count, id, i);
            DRIVER(cuCtxPopCurrent_v2)(&context);
        }
    }
    int ended = result == SUCCESS ? ncclGroupEnd() : ncclGroupSimulateEnd(NULL);
    return result ?: ended;
}

EXPORTED int ncclCommSplit(struct communicator *comm, int color, int key,
                           struct communicator **part, const struct config *config) {
    uint64_t words[SIMGPU_MOST_RANKS];
    if (communicator_check(comm) != SUCCESS || part == NULL) {
        return INVALID_ARGUMENT;
    }
    *part = NULL;
    DRIVER(simgpu_meeting_post)(comm->meeting, (uint64_t)(uint32_t)color << 32 | (uint32_t)key);
    enum result result = communicator_collect(comm, words);
    struct communicator wanted = {.id = (comm->id + ++comm->splits) * UINT64_C(0x9e3779b97f4a7c15) +
                                        (uint32_t)color,
                                  .is_blocking = is_blocking(config, comm->is_blocking)};
    if (result != SUCCESS || color == NO_COLOR) {
        return result;
    }
    for (int rank = 0; rank < comm->ranks; rank++) {
        if ((int)(words[rank] >> 32) == color) {
            wanted.ranks++;
            wanted.rank += (int)words[rank] < key || ((int)words[rank] == key && rank < comm->rank);
        }
    }
    return create(part, wanted);
}

static int end(struct communicator *comm, bool aborts) {
    if (comm == NULL) {
        return SUCCESS;
    }
    __atomic_store_n(&comm->is_ending, aborts, __ATOMIC_RELEASE);
    while (state_of(comm) == IN_PROGRESS) {
        usleep(POLL_US);
    }
    DRIVER(simgpu_meeting_close)(comm->meeting, aborts);
    /* The buffers are not freed, and last as long as the context. The real library frees them with
     * cuMemUnmap, which waits for nothing, but cuMemFree here would wait for the kernels of other
     * communicators. */
    DRIVER(cuEventDestroy_v2)(comm->last_kernel);
    free(comm);
    return SUCCESS;
}

EXPORTED int ncclCommDestroy(struct communicator *comm) {
    return end(comm, false);
}

EXPORTED int ncclCommAbort(struct communicator *comm) {
    return end(comm, true);
}

EXPORTED int ncclCommFinalize(struct communicator *comm) {
    return communicator_check(comm)
               ?: DRIVER(cuEventSynchronize)(comm->last_kernel) == CUDA_SUCCESS ? SUCCESS
                                                                                : CUDA_FAILED;
}

EXPORTED int ncclCommGetAsyncError(struct communicator *comm, int *state) {
    if (comm == NULL || state == NULL) {
        return INVALID_ARGUMENT;
    }
    *state = state_of(comm)
                 ?: DRIVER(simgpu_meeting_is_broken)(comm->meeting) ? REMOTE_ERROR
                                                                    : SUCCESS;
    return SUCCESS;
}

#define QUERY(name, field)                                           \
    EXPORTED int name(const struct communicator *comm, int *value) { \
        if (communicator_check(comm) != SUCCESS || value == NULL) {  \
            return INVALID_ARGUMENT;                                 \
        }                                                            \
        *value = comm->field;                                        \
        return SUCCESS;                                              \
    }

QUERY(ncclCommCount, ranks)
QUERY(ncclCommUserRank, rank)
QUERY(ncclCommCuDevice, device)
