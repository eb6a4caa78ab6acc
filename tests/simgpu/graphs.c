/* Tests of the memory that graphs allocate, and of the objects that live as long as a graph. */
#include "tests/support/gpu.h"

#include <criterion/criterion.h>
#include <criterion/redirect.h>

#define BYTES (8 * MIB)

static CUstream stream;
static CUgraph graph;
static CUgraphExec exec;
static CUdeviceptr address;

static void set_up(void) {
    cr_redirect_stderr();
    gpu_start("SIMGPU_MEMORY=64MiB");
    stream = gpu_stream();
    OK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
}

TestSuite(graphs, .init = set_up);

static void finish_capture(unsigned long long flags) {
    OK(cuStreamEndCapture(stream, &graph));
    OK(cuGraphInstantiateWithFlags(&exec, graph, flags));
}

static uint64_t reserved_bytes(void) {
    cuuint64_t bytes = 1;
    OK(cuDeviceGetGraphMemAttribute(0, CU_GRAPH_MEM_ATTR_RESERVED_MEM_CURRENT, &bytes));
    return bytes;
}

Test(graphs, an_allocation_exists_from_its_node_to_its_free) {
    CUdeviceptr copy = gpu_alloc(BYTES);
    OK(cuMemAllocAsync(&address, BYTES, stream));
    OK(cuMemsetD32Async(address, 4, BYTES / 4, stream));
    OK(cuMemcpyDtoDAsync_v2(copy, address, BYTES, stream));
    OK(cuMemFreeAsync(address, stream));
    finish_capture(0);
    cr_assert_eq(reserved_bytes(), 0);
    OK(cuGraphLaunch(exec, stream));
    OK(cuGraphLaunch(exec, stream));
    OK(cuStreamSynchronize(stream));
    cr_assert(gpu_holds(copy, BYTES, 4) && reserved_bytes() == BYTES);
    OK(cuDeviceGraphMemTrim(0));
    cr_assert_eq(reserved_bytes(), 0);
    OK(gpu_add(MIX, address, 4, 1, stream));
    EXPECT(cuStreamSynchronize(stream), CUDA_ERROR_ILLEGAL_ADDRESS);
}

Test(graphs, a_launch_needs_room_and_its_last_allocation_freed) {
    OK(cuMemAllocAsync(&address, BYTES, stream));
    finish_capture(0);
    cr_assert(simgpu_take_memory(0, 60 * MIB));
    EXPECT(cuGraphLaunch(exec, stream), CUDA_ERROR_OUT_OF_MEMORY);
    simgpu_take_memory(0, -(int64_t)(60 * MIB));
    OK(cuGraphLaunch(exec, stream));
    EXPECT(cuGraphLaunch(exec, stream), CUDA_ERROR_INVALID_VALUE);
    OK(cuMemFreeAsync(address, stream));
    OK(cuGraphLaunch(exec, stream));
    OK(cuMemFree_v2(address));
    EXPECT(cuMemFree_v2(address), CUDA_ERROR_INVALID_VALUE);
}

Test(graphs, one_with_memory_has_one_instance_and_no_clone) {
    CUgraphNode node = NULL;
    CUDA_MEM_ALLOC_NODE_PARAMS wanted = {.poolProps.location = {CU_MEM_LOCATION_TYPE_DEVICE, 0},
                                         .bytesize = BYTES};
    OK(cuStreamEndCapture(stream, &graph));
    OK(cuGraphAddMemAllocNode(&node, graph, NULL, 0, &wanted));
    EXPECT(cuGraphAddMemFreeNode(&node, graph, NULL, 0, gpu_alloc(4)), CUDA_ERROR_INVALID_VALUE);
    OK(cuGraphInstantiateWithFlags(&exec, graph, CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH));
    EXPECT(cuGraphInstantiateWithFlags(&(CUgraphExec){NULL}, graph, 0), CUDA_ERROR_NOT_SUPPORTED);
    EXPECT(cuGraphClone(&(CUgraph){NULL}, graph), CUDA_ERROR_NOT_SUPPORTED);
    OK(cuGraphLaunch(exec, stream));
    OK(cuGraphLaunch(exec, stream));
    cr_assert_eq(reserved_bytes(), BYTES);
}

Test(graphs, a_captures_tensors_take_turns_in_the_same_bytes_at_each_replay) {
    CUdeviceptr copy = gpu_alloc(BYTES);
    address = gpu_alloc(BYTES);
    for (int turn = 0; turn < 2; turn++) {
        simgpu_note_tensor(address, BYTES);
        OK(cuMemcpyDtoDAsync_v2(copy, address, BYTES, stream));
        OK(cuMemsetD8Async(address, 1, BYTES, stream));
    }
    finish_capture(0);
    OK(cuGraphLaunch(exec, stream));
    OK(cuGraphLaunch(exec, stream));
    OK(cuStreamSynchronize(stream));
}

static void set_flag(void *flag) {
    *(bool *)flag = true;
}

Test(graphs, a_user_object_outlives_the_graph_its_instance_and_their_launch) {
    static bool is_destroyed;
    CUuserObject object = NULL;
    OK(cuStreamEndCapture(stream, &graph));
    OK(cuUserObjectCreate(&object, &is_destroyed, set_flag, 1, CU_USER_OBJECT_NO_DESTRUCTOR_SYNC));
    OK(cuGraphRetainUserObject(graph, object, 1, CU_GRAPH_USER_OBJECT_MOVE));
    OK(cuGraphInstantiateWithFlags(&exec, graph, 0));
    OK(cuGraphDestroy(graph));
    OK(cuGraphLaunch(exec, stream));
    OK(cuGraphExecDestroy(exec));
    cr_assert_not(is_destroyed);
    OK(cuStreamSynchronize(stream));
    cr_assert(is_destroyed);
}
