#include "tests/property/clean.h"
#include "tests/property/model.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum { ROUNDS = 24, PIECES = 8, PIECE_WORDS = 3 * 128 * 1024 };
#define LIMIT_BYTES (12 * MIB)
#define PIECE_BYTES (PIECE_WORDS * sizeof(uint32_t))

enum writer {
    BY_NOBODY,
    BY_VETTED_KERNEL,
    /* MEMSHIM_VETTED=mix:0 says that this kernel writes nothing. memshim must ignore the mask. */
    BY_MISDECLARED_KERNEL,
    BY_HIDDEN_POINTER,
    BY_MEMSET,
    BY_COPY_FROM_HOST,
    BY_COPY_FROM_PIECE,
    BY_GRAPH,
    BY_PEER_KERNEL,
    BY_PEER_COPY,
    BY_OTHER_PROCESS,
    WRITERS,
};

/* The state of the run. A "piece" here is one of the test's buffers. A piece is smaller than a
 * page, so pieces share pages. Every write sets a range of words to one value. */
static struct {
    uint64_t random;
    CUcontext context, peer;
    CUdeviceptr pieces[PIECES], source, table, churn;
    int importer;
    uint32_t expected[PIECES][PIECE_WORDS];
} run;

struct request {
    CUipcMemHandle handle;
    uint32_t first, words, value;
};

/* Runs in a second process, which opens each requested IPC handle and writes through it. */
static void serve(int channel, const char *variables) {
    struct request request;
    for (bool has_started = false; read(channel, &request, sizeof request) == sizeof request;
         has_started = true) {
        CUdeviceptr shared = 0;
        if (!has_started) {
            gpu_start(variables);
        }
        OK(cuIpcOpenMemHandle_v2(&shared, request.handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS));
        OK(cuMemsetD32_v2(shared + 4 * (uint64_t)request.first, request.value, request.words));
        OK(cuCtxSynchronize());
        OK(cuIpcCloseMemHandle(shared));
        if (write(channel, "", 1) != 1) {
            break;
        }
    }
    _exit(0);
}

static void write_elsewhere(CUdeviceptr piece, struct request request) {
    char done = 0;
    OK(cuIpcGetMemHandle(&request.handle, piece));
    OK(cuCtxSynchronize());
    bool is_done = write(run.importer, &request, sizeof request) == sizeof request &&
                   read(run.importer, &done, 1) == 1;
    OK(is_done ? CUDA_SUCCESS : CUDA_ERROR_UNKNOWN);
}

static void write_by_graph(struct mix_args mix) {
    CUgraph graph = NULL;
    CUgraphExec exec = NULL;
    CUstream side = gpu_stream();
    OK(cuCtxSynchronize());
    OK(cuStreamBeginCapture_v2(side, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
    OK(gpu_launch(VETTED_MIX, &mix, side));
    OK(cuStreamEndCapture(side, &graph));
    OK(cuGraphInstantiateWithFlags(&exec, graph, 0));
    OK(cuGraphLaunch(exec, NULL));
    OK(cuGraphExecDestroy(exec));
    OK(cuGraphDestroy(graph));
    OK(cuStreamDestroy_v2(side));
}

static void write_from_peer(enum writer writer, struct mix_args mix) {
    OK(cuCtxSynchronize());
    OK(cuCtxSetCurrent(run.peer));
    if (writer == BY_PEER_KERNEL) {
        OK(gpu_launch(VETTED_MIX, &mix, NULL));
    } else {
        CUdeviceptr far = gpu_filled(4 * (size_t)mix.words, mix.add);
        OK(cuMemcpyPeer((CUdeviceptr)mix.to, run.context, far, run.peer, 4 * (size_t)mix.words));
        OK(cuMemFree_v2(far));
    }
    OK(cuCtxSynchronize());
    OK(cuCtxSetCurrent(run.context));
}

static void write_words(enum writer writer, size_t index, uint32_t first, uint32_t words) {
    uint32_t value = random_below(&run.random, UINT32_MAX);
    CUdeviceptr address = run.pieces[index] + 4 * (uint64_t)first;
    struct mix_args mix = {(uint32_t *)address, NULL, words, 1, 0, value};
    for (uint32_t i = 0; i < words; i++) {
        run.expected[index][first + i] = value;
    }
    switch (writer) {
    case BY_VETTED_KERNEL:
        OK(gpu_launch(VETTED_MIX, &mix, NULL));
        break;
    case BY_MISDECLARED_KERNEL:
        OK(cuMemsetD32_v2(run.source, 0, words));
        mix.from = (uint32_t *)run.source;
        OK(gpu_launch(MIX, &mix, NULL));
        break;
    case BY_HIDDEN_POINTER:
        OK(cuMemcpyHtoD_v2(run.table, &mix, sizeof mix));
        OK(gpu_launch(CHASE, &(struct chase_args){(struct mix_args *)run.table}, NULL));
        break;
    case BY_MEMSET:
        OK(cuMemsetD32_v2(address, value, words));
        break;
    case BY_COPY_FROM_HOST:
        OK(cuMemcpyHtoD_v2(address, run.expected[index] + first, 4 * (size_t)words));
        break;
    case BY_COPY_FROM_PIECE:
        OK(cuMemsetD32_v2(run.source, value, words));
        OK(cuMemcpyDtoD_v2(address, run.source, 4 * (size_t)words));
        break;
    case BY_GRAPH:
        write_by_graph(mix);
        break;
    case BY_OTHER_PROCESS:
        write_elsewhere(run.pieces[index], (struct request){.first = first, words, value});
        break;
    default:
        write_from_peer(writer, mix);
    }
}

static void verify(size_t index) {
    static uint32_t actual[PIECE_WORDS];
    OK(cuMemcpyDtoH_v2(actual, run.pieces[index], PIECE_BYTES));
    if (memcmp(actual, run.expected[index], PIECE_BYTES) != 0) {
        fprintf(stderr, "wrong bytes in piece %zu\n", index);
        abort();
    }
}

static void create(size_t index) {
    run.pieces[index] = gpu_filled(PIECE_BYTES, 0);
    memset(run.expected[index], 0, PIECE_BYTES);
}

/* Reads the piece, as a kernel's input or as a copy's source, so that its pages come to the device
 * unchanged. */
static void make_clean(size_t index) {
    struct mix_args mix = {
        (uint32_t *)run.source, (uint32_t *)run.pieces[index], PIECE_WORDS, 997, 0, 0};
    OK(random_below(&run.random, 2) == 0
           ? gpu_launch(MIX, &mix, NULL)
           : cuMemcpyDtoD_v2(run.source, run.pieces[index], PIECE_BYTES));
}

static void play_round(void) {
    size_t index = random_below(&run.random, PIECES);
    bool was_shared = false;
    make_clean(index);
    for (uint32_t left = 1 + random_below(&run.random, 2); left > 0; left--) {
        enum writer writer = random_below(&run.random, WRITERS);
        uint32_t first = random_below(&run.random, PIECE_WORDS);
        uint32_t words = 1 + random_below(&run.random, MIN(PIECE_WORDS - first, 50000));
        bool needs_peer = writer == BY_PEER_KERNEL || writer == BY_PEER_COPY;
        if (writer != BY_NOBODY && (run.peer != NULL || !needs_peer)) {
            write_words(writer, index, first, words);
        }
        was_shared |= writer == BY_OTHER_PROCESS;
    }
    OK(cuMemsetD8_v2(run.churn, 0, LIMIT_BYTES));
    verify(index);
    /* The pages of a buffer that was shared over IPC may stay on the device until the buffer is
     * freed, so the piece is replaced. */
    if (was_shared) {
        OK(cuMemFree_v2(run.pieces[index]));
        create(index);
    }
}

static void find_peer(void) {
    int can_access = 0;
    if (cuDeviceCanAccessPeer(&can_access, 1, 0) == CUDA_SUCCESS && can_access) {
        OK(cuDevicePrimaryCtxRetain(&run.peer, 1));
        OK(cuCtxSetCurrent(run.peer));
        OK(cuCtxEnablePeerAccess(run.context, 0));
        OK(cuCtxSetCurrent(run.context));
    }
}

void clean_run(uint64_t seed) {
    char variables[256];
    int channel[2];
    run.random = seed;
    snprintf(variables, sizeof variables,
             "MEMSHIM_POLICY=%s MEMSHIM_DEVICE_LIMIT=%ju MEMSHIM_HOST_LIMIT=%dMiB "
             "MEMSHIM_VETTED=mix:0 SIMGPU_DEVICES=2 SIMGPU_SEED=%ju SIMGPU_REMAP_DRAINS=%d",
             random_below(&run.random, 2) == 0 ? "lru" : "predict", (uintmax_t)LIMIT_BYTES,
             random_below(&run.random, 2) == 0 ? 26 : 64,
             (uintmax_t)(random_below(&run.random, 2) * seed), random_below(&run.random, 4) == 0);
    OK(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, channel) == 0 ? CUDA_SUCCESS : CUDA_ERROR_UNKNOWN);
    if (fork() == 0) {
        close(channel[0]);
        serve(channel[1], variables);
    }
    close(channel[1]);
    run.importer = channel[0];
    run.context = gpu_start(variables);
    find_peer();
    run.churn = gpu_filled(LIMIT_BYTES, 0);
    run.table = gpu_alloc(2 * MIB);
    run.source = gpu_alloc(2 * MIB);
    for (size_t index = 0; index < PIECES; index++) {
        create(index);
    }
    OK(cuMemsetD8_v2(run.churn, 0, LIMIT_BYTES));
    for (int round = 0; round < ROUNDS; round++) {
        play_round();
    }
    for (size_t index = 0; index < PIECES; index++) {
        verify(index);
    }
}
