/* The entry points that add and edit graph nodes explicitly, without stream capture. Each call for
 * one type of node converts its arguments to a CUgraphNodeParams, and shares the code of the
 * generic call. */
#include "kernels/launch.h"
#include "memory/graph_memory.h"
#include "work/graph.h"
#include "work/transfer.h"

static CUresult create_kernel(struct op **op, const CUDA_KERNEL_NODE_PARAMS_v3 *kernel) {
    return launch_create_op(
        op, kernel->func != NULL ? kernel->func : (CUfunction)kernel->kern,
        (struct shape){{kernel->gridDimX, kernel->gridDimY, kernel->gridDimZ},
                       {kernel->blockDimX, kernel->blockDimY, kernel->blockDimZ}},
        kernel->kernelParams, kernel->extra);
}

static CUresult create_memset(struct op **op, const CUDA_MEMSET_NODE_PARAMS_v2 *fill) {
    unsigned bytes = fill->elementSize;
    REQUIRE(fill->ctx != NULL && (bytes == 1 || bytes == 2 || bytes == 4),
            CUDA_ERROR_INVALID_VALUE);
    return transfer_create_op(op, transfer_fill(fill->dst, fill->height > 1 ? fill->pitch : 0,
                                                fill->value & UINT32_MAX >> (32 - 8 * bytes), bytes,
                                                fill->width, fill->height));
}

static CUresult create_allocation(struct op **op, CUDA_MEM_ALLOC_NODE_PARAMS_v2 *wanted) {
    REQUIRE(wanted->poolProps.location.type == CU_MEM_LOCATION_TYPE_DEVICE &&
                wanted->accessDescCount == 0,
            CUDA_ERROR_NOT_SUPPORTED);
    TRY(device_check(wanted->poolProps.location.id));
    return graph_memory_allocation_op(op, &wanted->dptr, wanted->bytesize,
                                      wanted->poolProps.location.id, 0);
}

static bool run_nothing(struct op *op, struct toucher *toucher, uint64_t *time_ns) {
    (void)op;
    (void)toucher;
    (void)time_ns;
    return true;
}

static CUresult create_work(struct op **op, CUgraphNodeParams *what) {
    static const struct op_type empty = {.run = run_nothing};
    switch (what->type) {
    case CU_GRAPH_NODE_TYPE_KERNEL:
        return create_kernel(op, &what->kernel);
    case CU_GRAPH_NODE_TYPE_MEMCPY:
        REQUIRE(what->memcpy.copyCtx != NULL, CUDA_ERROR_INVALID_VALUE);
        return transfer_create_op(op, transfer_from_3d(&what->memcpy.copyParams));
    case CU_GRAPH_NODE_TYPE_MEMSET:
        return create_memset(op, &what->memset);
    case CU_GRAPH_NODE_TYPE_MEM_ALLOC:
        return create_allocation(op, &what->alloc);
    case CU_GRAPH_NODE_TYPE_MEM_FREE:
        return graph_memory_free_op(op, what->free.dptr, false);
    case CU_GRAPH_NODE_TYPE_EMPTY:
        *op = op_create(&empty, sizeof **op);
        return CUDA_SUCCESS;
    default:
        return CUDA_ERROR_NOT_SUPPORTED;
    }
}

static CUresult create_op(struct op **op, CUgraphNodeParams *what) {
    TRY(create_work(op, what));
    (*op)->has_node_type = true;
    (*op)->node_type = what->type;
    return CUDA_SUCCESS;
}

#define NEW_NODE CUgraphNode *node, CUgraph graph, const CUgraphNode *after

/* A child graph is copied even if the program transfers its ownership to the parent. The original
 * then stays allocated until the process exits. */
static CUresult add(NEW_NODE, size_t count, CUgraphNodeParams *what) {
    REQUIRE(node != NULL && what != NULL, CUDA_ERROR_INVALID_VALUE);
    TRY(graph_check_dependencies(graph, after, count));
    if (what->type == CU_GRAPH_NODE_TYPE_GRAPH) {
        return graph_add_child(node, graph, what->graph.graph);
    }
    struct op *op = NULL;
    TRY(create_op(&op, what));
    *node = graph_add(graph, op);
    return CUDA_SUCCESS;
}

static CUresult set(CUgraph graph, CUgraphNode node, CUgraphNodeParams *what) {
    REQUIRE(what != NULL, CUDA_ERROR_INVALID_VALUE);
    REQUIRE(what->type != CU_GRAPH_NODE_TYPE_MEM_ALLOC && what->type != CU_GRAPH_NODE_TYPE_MEM_FREE,
            CUDA_ERROR_NOT_SUPPORTED);
    if (what->type == CU_GRAPH_NODE_TYPE_GRAPH) {
        return graph_replace_child(graph, node, what->graph.graph);
    }
    struct op *op = NULL;
    TRY(create_op(&op, what));
    return graph_replace(graph, node, op);
}

CUresult cuGraphAddNode(NEW_NODE, size_t count, CUgraphNodeParams *what) {
    SIM_ENTER(NEEDS_CONTEXT);
    return add(node, graph, after, count, what);
}

/* Edge data is ignored. It can only allow a node to start earlier, and simgpu runs nodes in
 * order. */
CUresult cuGraphAddNode_v2(NEW_NODE, const CUgraphEdgeData *edges, size_t count,
                           CUgraphNodeParams *what) {
    SIM_ENTER(NEEDS_CONTEXT);
    (void)edges;
    return add(node, graph, after, count, what);
}

CUresult cuGraphNodeSetParams(CUgraphNode node, CUgraphNodeParams *what) {
    SIM_ENTER(NEEDS_CONTEXT);
    return set(graph_with_node(node), node, what);
}

CUresult cuGraphExecNodeSetParams(CUgraphExec exec, CUgraphNode node, CUgraphNodeParams *what) {
    SIM_ENTER(NEEDS_CONTEXT);
    return set(graph_of_exec(exec), node, what);
}

#define NODE(kind, ...) (&(CUgraphNodeParams){.type = CU_GRAPH_NODE_TYPE_##kind, __VA_ARGS__})
#define KERNEL_NODE(k)                                                                           \
    NODE(KERNEL, .kernel = {(k)->func, (k)->gridDimX, (k)->gridDimY, (k)->gridDimZ,              \
                            (k)->blockDimX, (k)->blockDimY, (k)->blockDimZ, (k)->sharedMemBytes, \
                            (k)->kernelParams, (k)->extra, (k)->kern, (k)->ctx})
#define MEMCPY_NODE(copy, context) \
    NODE(MEMCPY, .memcpy = {.copyCtx = (context), .copyParams = *(copy)})
#define MEMSET_NODE(fill, context)                                                          \
    NODE(MEMSET, .memset = {(fill)->dst, (fill)->pitch, (fill)->value, (fill)->elementSize, \
                            (fill)->width, (fill)->height, context})

CUresult cuGraphAddKernelNode_v2(NEW_NODE, size_t count, const CUDA_KERNEL_NODE_PARAMS *kernel) {
    SIM_ENTER(NEEDS_CONTEXT);
    return add(node, graph, after, count, KERNEL_NODE(kernel));
}

CUresult cuGraphAddMemcpyNode(NEW_NODE, size_t count, const CUDA_MEMCPY3D *copy,
                              CUcontext context) {
    SIM_ENTER(NEEDS_CONTEXT);
    return add(node, graph, after, count, MEMCPY_NODE(copy, context));
}

CUresult cuGraphAddMemsetNode(NEW_NODE, size_t count, const CUDA_MEMSET_NODE_PARAMS *fill,
                              CUcontext context) {
    SIM_ENTER(NEEDS_CONTEXT);
    return add(node, graph, after, count, MEMSET_NODE(fill, context));
}

CUresult cuGraphAddEmptyNode(NEW_NODE, size_t count) {
    SIM_ENTER(NEEDS_INIT);
    return add(node, graph, after, count, NODE(EMPTY, ));
}

CUresult cuGraphAddChildGraphNode(NEW_NODE, size_t count, CUgraph child) {
    SIM_ENTER(NEEDS_INIT);
    return add(node, graph, after, count, NODE(GRAPH, .graph.graph = child));
}

CUresult cuGraphAddMemAllocNode(NEW_NODE, size_t count, CUDA_MEM_ALLOC_NODE_PARAMS *wanted) {
    SIM_ENTER(NEEDS_CONTEXT);
    CUgraphNodeParams *what =
        NODE(MEM_ALLOC, .alloc = {wanted->poolProps, wanted->accessDescs, wanted->accessDescCount,
                                  wanted->bytesize, 0});
    TRY(add(node, graph, after, count, what));
    wanted->dptr = what->alloc.dptr;
    return CUDA_SUCCESS;
}

CUresult cuGraphAddMemFreeNode(NEW_NODE, size_t count, CUdeviceptr address) {
    SIM_ENTER(NEEDS_CONTEXT);
    return add(node, graph, after, count, NODE(MEM_FREE, .free.dptr = address));
}

CUresult cuGraphExecKernelNodeSetParams_v2(CUgraphExec exec, CUgraphNode node,
                                           const CUDA_KERNEL_NODE_PARAMS *kernel) {
    SIM_ENTER(NEEDS_CONTEXT);
    return set(graph_of_exec(exec), node, KERNEL_NODE(kernel));
}

CUresult cuGraphExecMemcpyNodeSetParams(CUgraphExec exec, CUgraphNode node,
                                        const CUDA_MEMCPY3D *copy, CUcontext context) {
    SIM_ENTER(NEEDS_CONTEXT);
    return set(graph_of_exec(exec), node, MEMCPY_NODE(copy, context));
}

CUresult cuGraphExecMemsetNodeSetParams(CUgraphExec exec, CUgraphNode node,
                                        const CUDA_MEMSET_NODE_PARAMS *fill, CUcontext context) {
    SIM_ENTER(NEEDS_CONTEXT);
    return set(graph_of_exec(exec), node, MEMSET_NODE(fill, context));
}

CUresult cuGraphExecChildGraphNodeSetParams(CUgraphExec exec, CUgraphNode node, CUgraph child) {
    SIM_ENTER(NEEDS_INIT);
    return set(graph_of_exec(exec), node, NODE(GRAPH, .graph.graph = child));
}
