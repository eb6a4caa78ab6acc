/* Hooks on NCCL's communicators. They track which devices the communicators are on, when a
 * non-blocking communicator has launched its kernels, and which buffers are registered. The hooks
 * on the collectives are in shim/frameworks/nccl. */
#include "shim/frameworks/nccl/groups.h"
#include "shim/frameworks/nccl/hook.h"
#include "shim/hooks/sharing.h"

static void note_current_device(void) {
    CUdevice device = NO_DEVICE;
    if (process_mode() != MODE_OFF && process.driver_version != 0 &&
        REAL(cuCtxGetDevice)(&device) == CUDA_SUCCESS) {
        groups_note_device(device);
    }
}

/* The body of a hook that creates a communicator. A rank on another thread may launch a collective
 * as soon as this rank has joined, so the device is noted before the call. The device is noted
 * again afterwards, since NCCL creates a context if the thread has none. */
#define JOIN(symbol, ...)                        \
    ENTER_NCCL();                                \
    note_current_device();                       \
    int result = CALL_NCCL(symbol, __VA_ARGS__); \
    note_current_device();                       \
    return result

int ncclCommInitRank(void **comm, int ranks, struct nccl_id id, int rank) {
    JOIN(ncclCommInitRank, comm, ranks, id, rank);
}

int ncclCommInitRankConfig(void **comm, int ranks, struct nccl_id id, int rank, void *config) {
    JOIN(ncclCommInitRankConfig, comm, ranks, id, rank, config);
}

int ncclCommInitRankScalable(void **comm, int ranks, int rank, int id_count, struct nccl_id *ids,
                             void *config) {
    JOIN(ncclCommInitRankScalable, comm, ranks, rank, id_count, ids, config);
}

int ncclCommInitAll(void **comms, int count, const int *ordinals) {
    ENTER_NCCL();
    int result = CALL_NCCL(ncclCommInitAll, comms, count, ordinals);
    for (int i = 0; result == ncclSuccess && i < count; i++) {
        groups_note_device(ordinals != NULL ? ordinals[i] : i);
    }
    return result;
}

/* Once a non-blocking communicator is no longer in progress, NCCL has launched the kernels of its
 * groups (shim/frameworks/nccl/groups.h). The answer does not cover a group that began during this
 * call, so the latest group number is read beforehand. */
int ncclCommGetAsyncError(void *comm, int *state) {
    ENTER_NCCL();
    uint64_t latest = groups_latest();
    int result = CALL_NCCL(ncclCommGetAsyncError, comm, state);
    if (result == ncclSuccess && *state != ncclInProgress) {
        groups_end(comm, latest);
    }
    return result;
}

#define END(symbol)                           \
    int symbol(void *comm) {                  \
        ENTER_NCCL();                         \
        uint64_t latest = groups_latest();    \
        int result = CALL_NCCL(symbol, comm); \
        groups_end(comm, latest);             \
        return result;                        \
    }

END(ncclCommAbort)
END(ncclCommDestroy)

/* Locks a buffer that is being registered on the device, and returns whether that succeeded. Other
 * ranks and the network card access a registered buffer directly, so the buffer must not move
 * (safety rule 5, docs/architecture.md). */
static bool keep_on_device(const void *buffer, size_t size_bytes) {
    return size_bytes == 0 ||
           sharing_lock_on_device((uint64_t)buffer, size_bytes, &(bool){false}) == CUDA_SUCCESS;
}

int ncclCommRegister(void *comm, void *buffer, size_t size_bytes, void **handle) {
    ENTER_NCCL();
    return keep_on_device(buffer, size_bytes)
               ? CALL_NCCL(ncclCommRegister, comm, buffer, size_bytes, handle)
               : ncclUnhandledCudaError;
}

int ncclCommWindowRegister(void *comm, void *buffer, size_t size_bytes, void **window, int flags) {
    ENTER_NCCL();
    return keep_on_device(buffer, size_bytes)
               ? CALL_NCCL(ncclCommWindowRegister, comm, buffer, size_bytes, window, flags)
               : ncclUnhandledCudaError;
}
