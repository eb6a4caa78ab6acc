/* Tests of which copies block the host on simgpu, which memory they may reach, and how they share
 * PCIe. */
#include "tests/support/gpu.h"

#include <criterion/criterion.h>
#include <stdlib.h>

#define PAGE (2 * MIB)

enum kind { DEVICE, PINNED, PAGEABLE, HOST_FRAME, KINDS };

static CUdeviceptr memory[KINDS];
static CUdeviceptr busywork;

static CUdeviceptr mapped(CUmemLocation location) {
    CUdeviceptr address = 0;
    CUmemGenericAllocationHandle frame = 0;
    const CUmemAccessDesc grants[] = {
        {{CU_MEM_LOCATION_TYPE_DEVICE, 0}, CU_MEM_ACCESS_FLAGS_PROT_READWRITE},
        {location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE}};
    OK(cuMemAddressReserve(&address, PAGE, 0, 0, 0));
    OK(cuMemCreate(
        &frame, PAGE,
        &(CUmemAllocationProp){.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = location}, 0));
    OK(cuMemMap(address, PAGE, 0, frame, 0));
    OK(cuMemSetAccess(address, PAGE, grants, COUNT(grants)));
    return address;
}

static void start(const char *variables) {
    static char pageable[64];
    gpu_start(variables);
    memory[DEVICE] = gpu_alloc(PAGE);
    OK(cuMemHostAlloc((void **)&memory[PINNED], PAGE, 0));
    memory[PAGEABLE] = (CUdeviceptr)pageable;
    memory[HOST_FRAME] = mapped((CUmemLocation){CU_MEM_LOCATION_TYPE_HOST_NUMA, 0});
    busywork = gpu_alloc(GIB);
}

/* Queues over a millisecond of work on the legacy stream, and returns the virtual clock's time. */
static uint64_t occupy_stream(void) {
    OK(cuCtxSynchronize());
    OK(cuMemsetD8Async(busywork, 0, GIB, NULL));
    return simgpu_stats().clock_ns;
}

static bool waited_since(uint64_t start_ns) {
    return simgpu_stats().clock_ns - start_ns > MILLISECOND_NS;
}

static CUDA_MEMCPY2D copy_of(enum kind to, enum kind from) {
    static const CUmemorytype types[] = {CU_MEMORYTYPE_DEVICE, CU_MEMORYTYPE_UNIFIED,
                                         CU_MEMORYTYPE_UNIFIED, CU_MEMORYTYPE_DEVICE};
    return (CUDA_MEMCPY2D){.srcMemoryType = types[from],
                           .srcDevice = memory[from],
                           .dstMemoryType = types[to],
                           .dstDevice = memory[to] + 16,
                           .WidthInBytes = 16,
                           .Height = 1};
}

/* Checks which copies block the host. `rows` has a string for each kind of target, with a letter
 * for each kind of source: A if the copy always blocks, S if only its synchronous form blocks, and
 * N if it never blocks. */
static void expect_blocking(const char *const rows[KINDS]) {
    for (int turn = 0; turn < 2 * KINDS * KINDS; turn++) {
        bool is_async = turn % 2;
        enum kind to = turn / 2 / KINDS;
        enum kind from = turn / 2 % KINDS;
        CUDA_MEMCPY2D copy = copy_of(to, from);
        uint64_t start_ns = occupy_stream();
        OK(is_async ? cuMemcpy2DAsync_v2(&copy, NULL) : cuMemcpy2D_v2(&copy));
        cr_assert_eq(waited_since(start_ns),
                     rows[to][from] == 'A' || (rows[to][from] == 'S' && !is_async),
                     "to %d from %d, async %d", to, from, is_async);
    }
}

Test(transfers, copies_block_as_documented_and_host_frames_count_as_host_memory) {
    start("");
    expect_blocking((const char *[]){"NSSS", "SAAA", "AAAA", "SAAA"});
}

Test(transfers, pageable_sources_may_wait_for_the_stream) {
    start("SIMGPU_PAGEABLE_WAITS=1");
    expect_blocking((const char *[]){"NSAS", "SAAA", "AAAA", "SAAA"});
}

Test(transfers, only_a_synchronous_memset_of_host_memory_blocks) {
    start("");
    for (enum kind kind = 0; kind < KINDS; kind += 1 + (kind == PINNED)) {
        uint64_t start_ns = occupy_stream();
        OK(cuMemsetD8Async(memory[kind], 1, 16, NULL));
        cr_assert_not(waited_since(start_ns));
        OK(cuMemsetD8_v2(memory[kind], 1, 16));
        cr_assert_eq(waited_since(start_ns), kind != DEVICE);
    }
}

Test(transfers, a_replayed_copy_between_host_frames_blocks) {
    start("");
    CUstream stream = gpu_stream();
    CUgraph graph = NULL;
    CUgraphExec exec = NULL;
    OK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(cuMemcpyDtoDAsync_v2(memory[HOST_FRAME] + 16, memory[HOST_FRAME], 16, stream));
    OK(cuStreamEndCapture(stream, &graph));
    OK(cuGraphInstantiateWithFlags(&exec, graph, 0));
    uint64_t start_ns = occupy_stream();
    OK(cuGraphLaunch(exec, NULL));
    cr_assert(waited_since(start_ns));
}

Test(transfers, between_cards_that_are_not_peers_only_a_peer_copy_reaches_mapped_memory) {
    CUcontext first = gpu_start("SIMGPU_DEVICES=2 SIMGPU_PEERS=0");
    CUdeviceptr plain = gpu_filled(PAGE, 3);
    CUdeviceptr page = mapped((CUmemLocation){CU_MEM_LOCATION_TYPE_DEVICE, 0});
    CUcontext second = NULL;
    int can = 1;
    OK(cuCtxCreate_v2(&second, 0, 1));
    OK(cuDeviceCanAccessPeer(&can, 1, 0));
    cr_assert_eq(can, 0);
    EXPECT(cuCtxEnablePeerAccess(first, 0), CUDA_ERROR_PEER_ACCESS_UNSUPPORTED);
    EXPECT(cuMemSetAccess(page, PAGE,
                          &(CUmemAccessDesc){{CU_MEM_LOCATION_TYPE_DEVICE, 1},
                                             CU_MEM_ACCESS_FLAGS_PROT_READWRITE},
                          1),
           CUDA_ERROR_INVALID_DEVICE);
    CUdeviceptr there = gpu_alloc(PAGE);
    OK(cuMemcpyDtoD_v2(there, plain, PAGE));
    EXPECT(cuMemcpyDtoD_v2(page, there, PAGE), CUDA_ERROR_INVALID_VALUE);
    OK(cuMemcpyPeer(page, first, there, second, PAGE));
    OK(cuCtxSetCurrent(first));
    cr_assert(gpu_holds(page, PAGE, 3), "a synchronous Peer copy is ordered with both contexts");
}

static CUresult create_on(CUmemLocationType type, int node) {
    return cuMemCreate(
        &(CUmemGenericAllocationHandle){0}, PAGE,
        &(CUmemAllocationProp){.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = {type, node}}, 0);
}

Test(transfers, a_host_frame_comes_from_the_node_that_it_names_alone) {
    gpu_start("SIMGPU_NODES=2MiB,refuses");
    OK(create_on(CU_MEM_LOCATION_TYPE_HOST_NUMA, 0));
    EXPECT(create_on(CU_MEM_LOCATION_TYPE_HOST_NUMA, 0), CUDA_ERROR_OUT_OF_MEMORY);
    EXPECT(create_on(CU_MEM_LOCATION_TYPE_HOST_NUMA, 1), CUDA_ERROR_INVALID_VALUE);
    OK(create_on(CU_MEM_LOCATION_TYPE_HOST, 0));
}

/* Returns the nanoseconds that the selected transfers take together. They are a copy to the host, a
 * copy to the device, and a memset of host memory over PCIe. Each is of 100 MB and has its own
 * stream. */
static double time_together(bool out, bool in, bool in_place) {
    const size_t size = 100000000;
    static void *host;
    if (host == NULL) {
        OK(cuMemHostAlloc(&host, size, 0));
    }
    CUdeviceptr buffer = gpu_alloc(size);
    uint64_t start_ns = simgpu_stats().clock_ns;
    OK(out ? cuMemcpyDtoHAsync_v2(host, buffer, size, gpu_stream()) : CUDA_SUCCESS);
    OK(in ? cuMemcpyHtoDAsync_v2(buffer, host, size, gpu_stream()) : CUDA_SUCCESS);
    OK(in_place ? cuMemsetD8Async((CUdeviceptr)host, 0, size, gpu_stream()) : CUDA_SUCCESS);
    OK(cuCtxSynchronize());
    return (double)(simgpu_stats().clock_ns - start_ns);
}

Test(transfers, the_directions_and_use_in_place_share_pcie) {
    gpu_start("SIMGPU_DATA=0 SIMGPU_FIGURES=duplex_share=0.85");
    cr_assert_float_eq(time_together(true, false, false), 4e6, 2e4);
    cr_assert_float_eq(time_together(true, true, false), 4e6 / 0.85, 2e4);
    cr_assert_float_eq(time_together(false, false, true), 5e6, 2e4);
    cr_assert_float_eq(time_together(true, false, true), 8e6, 2e4, "they take turns at 25 GB/s");
}

Test(transfers, streams_of_copies_that_are_polled_each_keep_their_own_share_of_pcie) {
    enum { COPIES = 50, SIZE = 2000000 };
    gpu_start("SIMGPU_DATA=0");
    void *host = NULL;
    OK(cuMemHostAlloc(&host, SIZE, 0));
    CUdeviceptr buffer = gpu_alloc(SIZE);
    CUstream out = gpu_stream();
    CUstream in = gpu_stream();
    uint64_t start_ns = simgpu_stats().clock_ns;
    for (int i = 0; i < COPIES; i++) {
        OK(cuMemcpyDtoHAsync_v2(host, buffer, SIZE, out));
        OK(cuMemcpyHtoDAsync_v2(buffer, host, SIZE, in));
    }
    while ((cuStreamQuery(out) | cuStreamQuery(in)) != CUDA_SUCCESS) {
    }
    double both_ns = 4e6 / 0.95;
    double took_ns = (double)(simgpu_stats().clock_ns - start_ns);
    cr_assert_float_eq(took_ns, both_ns + 4e6 - 0.55 * both_ns, 1e5);
}
