/* The failure sweep checks that the shim survives the failure of any one call. It runs one small
 * program many times. Each run makes a different call fail: first each driver call in turn, and
 * then each of the shim's heap allocations.
 *
 * The program retries a call that failed. It must end with the right bytes, and with no frame, CUDA
 * event or heap block that a run without failures would not have. */
#include "shim/memshim.h"
#include "tests/support/gpu.h"
#include "tests/sweep/heap.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define PAGE (2 * MIB)
/* Retries a failed call once. A run has only one injected failure, so the retry must succeed. */
#define TWICE(call)               \
    if ((call) != CUDA_SUCCESS) { \
        OK(call);                 \
    }

enum { BUFFERS = 3, EDGE_WORDS = 8, TIME_LIMIT_S = 60 };

/* The extra heap blocks that a run may keep. If the shim fails to inspect a kernel, the kernel is
 * unbounded, and the report stores one more name for it. */
enum { KEPT_NAMES = 1 };

struct counts {
    long driver_calls, heap_calls, live_blocks;
};

static CUfunction kernels[2];
static CUstream stream;
static uint64_t lost_events;

/* Turns LeakSanitizer off after an injected failure of cuEventDestroy. The driver then keeps the
 * event, and LeakSanitizer would report that as a leak. */
/* NOLINTNEXTLINE(bugprone-reserved-identifier): LeakSanitizer requires this name */
__attribute__((visibility("default"))) int __lsan_is_turned_off(void) {
    return lost_events > 0;
}

/* Returns the start of the few words that straddle the page boundary in the middle of a buffer. The
 * program uses only those words, to keep each run short. */
static CUdeviceptr edge_of(CUdeviceptr buffer) {
    return buffer + PAGE - EDGE_WORDS * 2;
}

static CUresult add_one(bool vetted, CUdeviceptr buffer) {
    struct mix_args args = {(uint32_t *)edge_of(buffer), NULL, EDGE_WORDS, 1, 1, 1};
    return cuLaunchKernel(kernels[vetted], 1, 1, 1, 1, 1, 1, 0, stream, (void *[]){&args}, NULL);
}

static void expect_words(CUdeviceptr buffer, uint32_t expected) {
    uint32_t words[EDGE_WORDS];
    TWICE(cuStreamSynchronize(stream));
    TWICE(cuMemcpy((CUdeviceptr)words, edge_of(buffer), sizeof words));
    for (size_t i = 0; i < EDGE_WORDS; i++) {
        if (words[i] != expected) {
            fprintf(stderr, "a word is %u, not %u\n", words[i], expected);
            abort();
        }
    }
}

static CUresult capture(CUgraph *graph, CUdeviceptr to, CUdeviceptr from) {
    TWICE(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    TWICE(cuMemcpyDtoDAsync_v2(edge_of(to), edge_of(from), EDGE_WORDS * 4, stream));
    CUresult result = cuStreamEndCapture(stream, graph);
    return result == CUDA_SUCCESS || result == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED
               ? result
               : cuStreamEndCapture(stream, graph);
}

static void use_memory(void) {
    CUdeviceptr buffers[BUFFERS];
    for (size_t i = 0; i < BUFFERS; i++) {
        TWICE(i == 1 ? cuMemAllocAsync(&buffers[i], 2 * PAGE, stream)
                     : cuMemAlloc_v2(&buffers[i], 2 * PAGE));
    }
    gpu_tensor_event(buffers[0] + PAGE / 2, PAGE);
    for (size_t i = 0; i < BUFFERS; i++) {
        TWICE(cuMemsetD32Async(edge_of(buffers[i]), 10 * (unsigned)i, EDGE_WORDS, stream));
    }
    for (size_t i = 0; i < 2 * BUFFERS; i++) {
        TWICE(add_one(i % 4 != 3, buffers[i % BUFFERS]));
    }
    expect_words(buffers[0], 2);
    gpu_tensor_event(buffers[0] + PAGE / 2, -(int64_t)PAGE);
    CUgraph graph = NULL;
    CUgraphExec exec = NULL;
    OK(capture(&graph, buffers[2], buffers[1]));
    TWICE(cuGraphInstantiateWithFlags(&exec, graph, 0));
    TWICE(add_one(true, buffers[1]));
    TWICE(cuGraphLaunch(exec, stream));
    expect_words(buffers[2], 13);
    TWICE(cuGraphExecDestroy(exec));
    TWICE(cuGraphDestroy(graph));
    TWICE(cuMemFreeAsync(buffers[1], stream));
    TWICE(cuMemFree_v2(buffers[0]));
}

static struct counts run(long failing_driver_call, long failing_heap_call) {
    gpu_start("MEMSHIM_DEVICE_LIMIT=6MiB MEMSHIM_HOST_LIMIT=16MiB MEMSHIM_DEADLINE_MS=20");
    kernels[0] = gpu_kernel(MIX);
    kernels[1] = gpu_kernel(VETTED_MIX);
    stream = gpu_stream();
    uint64_t calls_before = simgpu_stats().calls;
    simgpu_fail("*", (uint64_t)failing_driver_call - 1, failing_driver_call > 0,
                CUDA_ERROR_UNKNOWN);
    test_heap()->failing_call = failing_heap_call;
    use_memory();
    TWICE(cuStreamDestroy_v2(stream));
    TWICE(cuDevicePrimaryCtxReset_v2(0));
    uint64_t calls = simgpu_stats().calls - calls_before;
    /* The shim tries again to release a frame whose release failed, so no frame may remain. It does
     * not try again to destroy an event, so one event may remain. */
    simgpu_fail("*", 0, 0, CUDA_SUCCESS);
    OK(memshim_optimize(NULL) == MEMSHIM_OK ? CUDA_SUCCESS : CUDA_ERROR_UNKNOWN);
    lost_events = strcmp(simgpu_failed_call(), "cuEventDestroy_v2") == 0;
    struct simgpu_stats stats = simgpu_stats();
    if (stats.device_frame_bytes + stats.host_frame_bytes + stats.events > lost_events) {
        fprintf(stderr, "frames or events were leaked after %s failed\n", simgpu_failed_call());
        abort();
    }
    return (struct counts){(long)calls, test_heap()->calls, test_heap()->live_blocks};
}

/* On entry, the shared counts give the numbers of the calls that are to fail. On return, they hold
 * what the run counted. */
static bool run_shared(void *shared) {
    struct counts *counts = shared;
    *counts = run(counts->driver_calls, counts->heap_calls);
    return true;
}

static bool run_apart(struct counts *counts, long failing_driver_call, long failing_heap_call) {
    *counts = (struct counts){failing_driver_call, failing_heap_call, 0};
    return passes_in_child(run_shared, counts, TIME_LIMIT_S);
}

int main(void) {
    struct counts *counts =
        mmap(NULL, sizeof *counts, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (!run_apart(counts, 0, 0)) {
        return 1;
    }
    const struct counts clean = *counts;
    long outcomes[2] = {0};
    for (long n = 1; n <= clean.driver_calls + clean.heap_calls; n++) {
        bool on_heap = n > clean.driver_calls;
        long call = on_heap ? n - clean.driver_calls : n;
        bool passed = run_apart(counts, on_heap ? 0 : call, on_heap ? call : 0) &&
                      counts->live_blocks <= clean.live_blocks + KEPT_NAMES;
        if (!passed) {
            fprintf(stderr,
                    "the run with a failure in %s call %ld went wrong; %ld heap blocks are left, "
                    "against %ld in a run without failures\n",
                    on_heap ? "heap" : "driver", call, counts->live_blocks, clean.live_blocks);
        }
        outcomes[passed]++;
    }
    printf("%ld passed, %ld failed\n", outcomes[true], outcomes[false]);
    return outcomes[false] > 0;
}
