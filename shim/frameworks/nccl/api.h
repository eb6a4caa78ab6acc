/* The part of NCCL's API that memshim hooks or calls, as in versions 2.18 to 2.32. The declarations
 * are repeated here because the CUDA toolkit does not include nccl.h. tests/real_driver compares
 * these numbers and signatures with the real header. */
#ifndef MEMSHIM_SHIM_FRAMEWORKS_NCCL_API_H
#define MEMSHIM_SHIM_FRAMEWORKS_NCCL_API_H

#include <stddef.h>

enum { ncclSuccess = 0, ncclUnhandledCudaError = 1, ncclSystemError = 2, ncclInProgress = 7 };
enum { ncclNumOps = 5, ncclNumTypes = 12, ncclScalarDevice = 0 };

struct nccl_id {
    char bytes[128];
};

#define NCCL_BUFFERS const void *send, void *receive, size_t count, int type
#define NCCL_QUEUE void *comm, void *stream

/* Each collective, grouped by the arguments between its data type and its communicator. Since NCCL
 * 2.31 each also has a variant whose name ends in Config, and which takes one more argument. */
/* clang-format off */
#define NCCL_COLLECTIVES(PLAIN, WITH_OP, WITH_ROOT, WITH_BOTH) \
    PLAIN(AllGather) PLAIN(AlltoAll) \
    WITH_OP(AllReduce) WITH_OP(ReduceScatter) \
    WITH_ROOT(Broadcast) WITH_ROOT(Gather) WITH_ROOT(Scatter) \
    WITH_BOTH(Reduce)
/* clang-format on */

#define NCCL_DECLARE(name, ...)                \
    int nccl##name(NCCL_BUFFERS, __VA_ARGS__); \
    int nccl##name##Config(NCCL_BUFFERS, __VA_ARGS__, const void *config);
#define NCCL_DECLARE_PLAIN(name) NCCL_DECLARE(name, NCCL_QUEUE)
#define NCCL_DECLARE_WITH_OP(name) NCCL_DECLARE(name, int op, NCCL_QUEUE)
#define NCCL_DECLARE_WITH_ROOT(name) NCCL_DECLARE(name, int root, NCCL_QUEUE)
#define NCCL_DECLARE_WITH_BOTH(name) NCCL_DECLARE(name, int op, int root, NCCL_QUEUE)

#pragma GCC visibility push(default)
NCCL_COLLECTIVES(NCCL_DECLARE_PLAIN, NCCL_DECLARE_WITH_OP, NCCL_DECLARE_WITH_ROOT,
                 NCCL_DECLARE_WITH_BOTH)
int ncclBcast(void *buffer, size_t count, int type, int root, NCCL_QUEUE);
int ncclSend(const void *send, size_t count, int type, int peer, NCCL_QUEUE);
int ncclRecv(void *receive, size_t count, int type, int peer, NCCL_QUEUE);
int ncclPutSignal(const void *send, size_t count, int type, int peer, void *window, size_t offset,
                  int signal, int context, unsigned flags, NCCL_QUEUE);
int ncclSignal(int peer, int signal, int context, unsigned flags, NCCL_QUEUE);
int ncclWaitSignal(int count, void *signals, NCCL_QUEUE);
int ncclGroupStart(void);
int ncclGroupEnd(void);
int ncclGroupSimulateEnd(void *estimate);
int ncclRedOpCreatePreMulSum(int *op, void *scalar, int type, int residence, void *comm);
int ncclRedOpDestroy(int op, void *comm);

int ncclCommInitRank(void **comm, int ranks, struct nccl_id id, int rank);
int ncclCommInitRankConfig(void **comm, int ranks, struct nccl_id id, int rank, void *config);
int ncclCommInitRankScalable(void **comm, int ranks, int rank, int id_count, struct nccl_id *ids,
                             void *config);
int ncclCommInitAll(void **comms, int count, const int *ordinals);
int ncclCommGetAsyncError(void *comm, int *state);
int ncclCommAbort(void *comm);
int ncclCommDestroy(void *comm);
int ncclCommRegister(void *comm, void *buffer, size_t size_bytes, void **handle);
int ncclCommWindowRegister(void *comm, void *buffer, size_t size_bytes, void **window, int flags);
#pragma GCC visibility pop

/* The shim calls these functions and does not hook them. */
int ncclCommCount(void *comm, int *count);
int ncclCommUserRank(void *comm, int *rank);
int ncclCommCuDevice(void *comm, int *device);

#endif
