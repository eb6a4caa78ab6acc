/* Tests of graphs that are built and edited node by node, as JAX and cuda.core do. */
#include "tests/support/gpu.h"

#include <criterion/criterion.h>

#define WORDS 1024U
#define BYTES (WORDS * sizeof(uint32_t))

static CUcontext context;
static CUgraph graph;
static CUgraphExec exec;
static CUdeviceptr first, second;

static void set_up(void) {
    context = gpu_start("SIMGPU_MEMORY=64MiB");
    first = gpu_filled(BYTES, 0);
    second = gpu_filled(BYTES, 0);
    OK(cuGraphCreate(&graph, 0));
}

TestSuite(graph_nodes, .init = set_up);

#define FILL(word)                                           \
    (&(CUgraphNodeParams){.type = CU_GRAPH_NODE_TYPE_MEMSET, \
                          .memset = {first, 0, word, 4, WORDS, 1, context}})
#define BOX(to, from)                                       \
    ((CUDA_MEMCPY3D){.srcMemoryType = CU_MEMORYTYPE_DEVICE, \
                     .srcDevice = (from),                   \
                     .dstMemoryType = CU_MEMORYTYPE_DEVICE, \
                     .dstDevice = (to),                     \
                     .WidthInBytes = BYTES,                 \
                     .Height = 1,                           \
                     .Depth = 1})
#define COPY(to, from)                                       \
    (&(CUgraphNodeParams){.type = CU_GRAPH_NODE_TYPE_MEMCPY, \
                          .memcpy = {.copyCtx = context, .copyParams = BOX(to, from)}})
#define ADD(word)                                                                   \
    (&(CUgraphNodeParams){.type = CU_GRAPH_NODE_TYPE_KERNEL,                        \
                          .kernel = {gpu_kernel(MIX), 1, 1, 1, 1, 1, 1,             \
                                     .kernelParams = (void *[]){&(struct mix_args){ \
                                         (uint32_t *)first, NULL, WORDS, 1, 1, word}}}})

static CUgraphNode add(CUgraph to, CUgraphNodeParams *what) {
    CUgraphNode node = NULL;
    CUgraphNodeType type = CU_GRAPH_NODE_TYPE_HOST;
    OK(cuGraphAddNode_v2(&node, to, NULL, NULL, 0, what));
    OK(cuGraphNodeGetType(node, &type));
    cr_assert_eq(type, what->type);
    return node;
}

static void launch(void) {
    if (exec == NULL) {
        OK(cuGraphInstantiateWithFlags(&exec, graph, 0));
    }
    OK(cuGraphLaunch(exec, NULL));
}

Test(graph_nodes, each_type_does_its_work) {
    CUgraphNode node = add(graph, FILL(3));
    OK(cuGraphAddEmptyNode(&node, graph, &node, 1));
    OK(cuGraphAddNode(&node, graph, &node, 1, ADD(4)));
    add(graph, COPY(second, first));
    OK(cuGraphAddMemsetNode(&node, graph, NULL, 0,
                            &(CUDA_MEMSET_NODE_PARAMS){first, 0, 0x102, 1, BYTES, 1}, context));
    launch();
    cr_assert(gpu_holds(second, BYTES, 7) && gpu_holds(first, BYTES, 0x02020202));
}

Test(graph_nodes, bad_nodes_are_refused) {
    CUgraphNode node = NULL;
    CUgraphNodeParams *fill = FILL(1);
    EXPECT(cuGraphAddNode(&node, graph, &(CUgraphNode){NULL}, 1, fill), CUDA_ERROR_INVALID_VALUE);
    fill->memset.elementSize = 3;
    EXPECT(cuGraphAddNode(&node, graph, NULL, 0, fill), CUDA_ERROR_INVALID_VALUE);
    fill->type = CU_GRAPH_NODE_TYPE_CONDITIONAL;
    EXPECT(cuGraphAddNode(&node, graph, NULL, 0, fill), CUDA_ERROR_NOT_SUPPORTED);
    node = add(graph, FILL(1));
    EXPECT(cuGraphNodeSetParams(node, ADD(1)), CUDA_ERROR_INVALID_VALUE);
    EXPECT(cuGraphNodeSetParams(node, COPY(second, first)), CUDA_ERROR_INVALID_VALUE);
    launch();
    OK(cuGraphDestroy(graph));
    EXPECT(cuGraphNodeSetParams(node, FILL(2)), CUDA_ERROR_INVALID_VALUE);
}

Test(graph_nodes, a_graph_and_its_instance_are_edited_apart) {
    CUgraphNode node = add(graph, ADD(1));
    launch();
    OK(cuGraphNodeSetParams(node, ADD(10)));
    launch();
    OK(cuGraphExecNodeSetParams(exec, node, ADD(100)));
    launch();
    exec = NULL;
    launch();
    cr_assert(gpu_holds(first, BYTES, 1 + 1 + 100 + 10));
}

Test(graph_nodes, an_instances_copies_and_memsets_can_be_changed) {
    CUgraphNode fill = add(graph, FILL(1));
    CUgraphNode copy = add(graph, COPY(second, first));
    CUdeviceptr third = gpu_filled(BYTES, 0);
    launch();
    OK(cuGraphExecMemsetNodeSetParams(
        exec, fill, &(CUDA_MEMSET_NODE_PARAMS){first, 0, 2, 4, WORDS, 1}, context));
    OK(cuGraphExecMemcpyNodeSetParams(exec, copy, &BOX(third, first), context));
    launch();
    cr_assert(gpu_holds(second, BYTES, 1) && gpu_holds(third, BYTES, 2));
}

static CUgraph child_that_adds(uint32_t word, int nodes) {
    CUgraph child = NULL;
    OK(cuGraphCreate(&child, 0));
    for (int i = 0; i < nodes; i++) {
        add(child, ADD(word));
    }
    return child;
}

Test(graph_nodes, a_child_is_replaced_only_by_one_of_its_shape) {
    CUgraph child = child_that_adds(1, 2);
    CUgraphNodeParams what = {.type = CU_GRAPH_NODE_TYPE_GRAPH, .graph.graph = child};
    CUgraphNode node = add(graph, &what);
    add(graph, &what);
    launch();
    EXPECT(cuGraphExecChildGraphNodeSetParams(exec, node, child_that_adds(10, 1)),
           CUDA_ERROR_INVALID_VALUE);
    EXPECT(cuGraphExecNodeSetParams(exec, node, ADD(1)), CUDA_ERROR_INVALID_VALUE);
    OK(cuGraphExecChildGraphNodeSetParams(exec, node, child_that_adds(10, 2)));
    launch();
    cr_assert(gpu_holds(first, BYTES, 4 + 22));
}

Test(graph_nodes, a_capture_can_add_to_a_graph) {
    CUstream stream = gpu_stream();
    CUgraph captured = NULL;
    CUgraphNode node = add(graph, FILL(3));
    OK(cuStreamBeginCaptureToGraph(stream, graph, &node, NULL, 1, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(gpu_add(MIX, first, BYTES, 4, stream));
    OK(cuStreamEndCapture(stream, &captured));
    CUgraphNode roots[2] = {NULL, node};
    size_t count = COUNT(roots);
    OK(cuGraphGetRootNodes(captured, roots, &count));
    cr_assert(captured == graph && count == 1 && roots[0] == node && roots[1] == NULL);
    launch();
    cr_assert(gpu_holds(first, BYTES, 7));
}
