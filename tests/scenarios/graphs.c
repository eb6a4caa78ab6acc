/* Tests of safety rule 4 (nothing moves while a capture is open), and of graphs whose pages move
 * between replays. */
#include "tests/scenarios/scenario.h"

#include <pthread.h>

static CUcontext context;
static CUstream stream;
static CUdeviceptr from, to;

static void set_up(void) {
    context = gpu_start(SMALL);
    stream = gpu_stream();
    from = gpu_filled(3 * PAGE, 1);
    to = gpu_filled(3 * PAGE, 0);
}

TestSuite(graphs, .init = set_up);

static CUgraphExec instantiate(CUgraph graph) {
    CUgraphExec exec = NULL;
    OK(cuGraphInstantiateWithFlags(&exec, graph, 0));
    return exec;
}

static void replay_after_offload(CUgraphExec exec) {
    push_everything_out();
    OK(gpu_add(VETTED_MIX, gpu_filled(PAGE, 0), PAGE, 0, NULL));
    OK(cuCtxSynchronize());
    OK(cuMemsetD32_v2(to + PAGE, 0, PAGE / 4));
    OK(cuCtxSynchronize());
    OK(cuGraphLaunch(exec, stream));
    OK(cuStreamSynchronize(stream));
}

static void *allocate_elsewhere(void *unused) {
    OK(cuCtxSetCurrent(context));
    OK(gpu_add(VETTED_MIX, gpu_alloc(PAGE), PAGE, 1, gpu_stream()));
    return unused;
}

static uint64_t unmaps_seen(void) {
    return gpu_has_controls() ? simgpu_stats().unmaps : 0;
}

static CUgraph capture(CUstreamCaptureMode mode, uint32_t add) {
    CUgraph graph = NULL;

    OK(cuStreamBeginCapture_v2(stream, mode));
    uint64_t unmaps = unmaps_seen();
    OK(cuMemcpyAsync(to, from, 3 * PAGE, stream));
    OK(gpu_add(VETTED_MIX, to, 3 * PAGE, add, stream));
    if (mode != CU_STREAM_CAPTURE_MODE_GLOBAL) {
        pthread_t other;
        pthread_create(&other, NULL, allocate_elsewhere, NULL);
        pthread_join(other, NULL);
    }
    cr_assert_eq(unmaps_seen(), unmaps, "nothing moves while a capture is open");
    OK(cuStreamEndCapture(stream, &graph));
    return graph;
}

/* Another project met this case: see nvshare's issue 22. */
Test(graphs, a_capture_under_pressure_replays_after_offload_in_every_mode) {
    for (uint32_t mode = 0; mode <= CU_STREAM_CAPTURE_MODE_RELAXED; mode++) {
        replay_after_offload(instantiate(capture((CUstreamCaptureMode)mode, mode)));
        cr_assert(gpu_holds(to, 3 * PAGE, 1 + mode));
    }
}

Test(graphs, a_replay_fetches_what_was_captured) {
    CUgraph graph = NULL;
    OK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(gpu_add(MIX, from, 3 * PAGE, 1, stream));
    OK(cuStreamEndCapture(stream, &graph));
    CUgraphExec exec = instantiate(graph);
    push_everything_out();
    uint64_t in_place_bytes = simgpu_stats().bytes_in_place;
    OK(cuGraphLaunch(exec, stream));
    OK(cuStreamSynchronize(stream));
    cr_assert_eq(simgpu_stats().bytes_in_place, in_place_bytes);
    cr_assert(gpu_holds(from, 3 * PAGE, 2));
}

Test(graphs, updates_and_child_graphs) {
    CUgraphExec exec = instantiate(capture(CU_STREAM_CAPTURE_MODE_GLOBAL, 1));
    CUgraph second = capture(CU_STREAM_CAPTURE_MODE_GLOBAL, 10);
    OK(cuGraphExecUpdate_v2(exec, second, &(CUgraphExecUpdateResultInfo){0}));
    replay_after_offload(exec);
    cr_assert(gpu_holds(to, 3 * PAGE, 11));
    CUgraph parent = NULL;
    CUgraphNode node = NULL;
    OK(cuGraphCreate(&parent, 0));
    OK(cuGraphAddChildGraphNode(&node, parent, NULL, 0,
                                capture(CU_STREAM_CAPTURE_MODE_GLOBAL, 20)));
    replay_after_offload(instantiate(parent));
    cr_assert(gpu_holds(to, 3 * PAGE, 21));
}

Test(graphs, an_allocation_inside_a_capture) {
    CUgraph graph = NULL;
    CUdeviceptr of_graph = 0;
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    OK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(cuThreadExchangeStreamCaptureMode(&mode));
    CUdeviceptr inside = gpu_alloc(2 * PAGE);
    OK(cuThreadExchangeStreamCaptureMode(&mode));
    OK(cuMemAllocAsync(&of_graph, PAGE, stream));
    OK(cuMemsetD32Async(inside, 3, 2 * PAGE / 4, stream));
    OK(cuMemFreeAsync(of_graph, stream));
    OK(cuStreamEndCapture(stream, &graph));
    replay_after_offload(instantiate(graph));
    cr_assert(gpu_holds(inside, 2 * PAGE, 3));
}

Test(graphs, a_replay_gets_frames_back_for_its_own_allocations) {
    CUgraph graph = NULL;
    CUdeviceptr of_graph = 0;
    OK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(cuMemAllocAsync(&of_graph, 2 * PAGE, stream));
    OK(cuMemsetD32Async(of_graph, 8, PAGE / 4, stream));
    OK(cuMemcpyDtoDAsync_v2(to, of_graph, PAGE, stream));
    OK(cuMemFreeAsync(of_graph, stream));
    OK(cuStreamEndCapture(stream, &graph));
    CUgraphExec exec = instantiate(graph);
    while (simgpu_take_memory(0, 64 * MIB) || simgpu_take_memory(0, MIB)) {
    }
    OK(cuGraphLaunch(exec, stream));
    OK(cuStreamSynchronize(stream));
    cr_assert(gpu_holds(to, PAGE, 8));
}

Test(graphs, a_copy_node_built_by_hand) {
    CUgraph graph = NULL;
    CUgraphNode node = NULL;
    uint32_t *host = NULL;
    OK(cuMemHostAlloc((void **)&host, 3 * PAGE, 0));
    OK(cuGraphCreate(&graph, 0));
    OK(cuGraphAddMemcpyNode(&node, graph, NULL, 0,
                            &(CUDA_MEMCPY3D){.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                                             .srcDevice = from,
                                             .dstMemoryType = CU_MEMORYTYPE_HOST,
                                             .dstHost = host,
                                             .WidthInBytes = 3 * PAGE,
                                             .Height = 1,
                                             .Depth = 1},
                            context));
    replay_after_offload(instantiate(graph));
    cr_assert(host[0] == 1 && host[3 * PAGE / 4 - 1] == 1);
}

Test(graphs, pages_move_again_after_a_ruined_capture) {
    CUgraph graph = NULL;
    OK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    EXPECT(cuStreamSynchronize(stream), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    EXPECT(cuStreamEndCapture(stream, &graph), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    link_bytes_to_use(from, 3 * PAGE);
    cr_assert_eq(link_bytes_to_use(from, 3 * PAGE), 0);
}

/* No launch has the tensor's address in its parameters, so no use can make the freed bytes live
 * again. The shim must keep them because a graph may use them. */
Test(kept, a_graph_may_read_a_freed_tensor_through_a_hidden_pointer) {
    CUgraph graph = NULL;
    CUgraphExec exec = NULL;
    gpu_start(SMALL "MEMSHIM_POLICY=lru");
    CUdeviceptr tensor = gpu_alloc(PAGE);
    gpu_tensor_event(tensor, PAGE);
    OK(cuMemsetD32_v2(tensor, 7, PAGE / 4));
    CUdeviceptr result = gpu_filled(PAGE, 0);
    CUdeviceptr table = gpu_alloc(PAGE);
    struct mix_args mix = {(uint32_t *)result, (uint32_t *)tensor, 1024, 1, 0, 0};
    OK(cuMemcpyHtoD_v2(table, &mix, sizeof mix));
    CUstream side = gpu_stream();
    OK(cuStreamBeginCapture_v2(side, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(gpu_launch(CHASE, &(struct chase_args){(struct mix_args *)table}, side));
    OK(cuStreamEndCapture(side, &graph));
    OK(cuGraphInstantiateWithFlags(&exec, graph, 0));
    gpu_tensor_event(tensor, -(int64_t)PAGE);
    launch_elsewhere(4);
    push_everything_out();
    OK(cuGraphLaunch(exec, NULL));
    cr_assert(gpu_holds(result, 4096, 7));
}

static void capture_tensor(CUstream side, CUdeviceptr tensor, size_t size_bytes) {
    CUgraph graph = NULL;
    CUgraphExec exec = NULL;
    OK(cuStreamBeginCapture_v2(side, CU_STREAM_CAPTURE_MODE_GLOBAL));
    gpu_tensor_event(tensor, (int64_t)size_bytes);
    OK(cuMemsetD32Async(tensor, 5, size_bytes / 4, side));
    OK(cuStreamEndCapture(side, &graph));
    OK(cuGraphInstantiateWithFlags(&exec, graph, 0));
    gpu_tensor_event(tensor, -(int64_t)size_bytes);
}

/* The smaller output splits the shim's record of the larger output in two, and the kernel is given
 * only their common start address. The graphs are never launched. A launch would leave the host
 * pages mapped, which would hide a failure to map the whole larger output. */
Test(kept, a_kernel_may_use_all_of_an_output_that_another_graphs_output_overlaps) {
    gpu_start(SMALL "MEMSHIM_POLICY=lru");
    CUdeviceptr pool = gpu_alloc(3 * PAGE);
    CUstream side = gpu_stream();
    capture_tensor(side, pool, 3 * PAGE);
    capture_tensor(side, pool, PAGE / 2);
    gpu_tensor_event(pool, PAGE / 2);
    OK(cuMemsetD32_v2(pool, 5, 3 * PAGE / 4));
    launch_elsewhere(4);
    push_everything_out();
    OK(gpu_add(VETTED_MIX, pool, 3 * PAGE, 1, NULL));
    cr_assert(gpu_holds(pool, 3 * PAGE, 6));
}
