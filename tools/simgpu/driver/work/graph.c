#include "work/graph.h"
#include "kernels/launch.h"
#include "work/stream.h"
#include "work/transfer.h"

#include <stdlib.h>
#include <utlist.h>

enum { NODE_DEVICE_BYTES = 4096 };

struct node {
    uint64_t id; /* also its handle */
    struct op *op;
};

struct CUgraph_st {
    CUgraph prev, next;
    struct node *nodes;
    size_t count;
};

struct CUgraphExec_st {
    CUgraphExec prev, next;
    CUgraph graph;
    int device;
};

/* What the program has not destroyed is the driver's until the process ends. */
static CUgraph graphs;
static CUgraphExec execs;

CUgraph graph_create(void) {
    CUgraph graph = sim_alloc(sizeof *graph);
    DL_APPEND(graphs, graph);
    return graph;
}

void graph_destroy(CUgraph graph) {
    for (size_t i = 0; i < graph->count; i++) {
        op_destroy(graph->nodes[i].op);
    }
    DL_DELETE(graphs, graph);
    free(graph->nodes);
    free(graph);
}

CUgraphNode graph_add(CUgraph graph, struct op *op) {
    graph->nodes = sim_resize(graph->nodes, (graph->count + 1) * sizeof *graph->nodes);
    graph->nodes[graph->count++] = (struct node){++sim.serial, op};
    return (CUgraphNode)sim.serial;
}

static CUgraph add_copies(CUgraph graph, CUgraph source) {
    for (size_t i = 0; i < source->count; i++) {
        graph_add(graph, op_clone(source->nodes[i].op));
        graph->nodes[graph->count - 1].id = source->nodes[i].id;
    }
    return graph;
}

static struct node *find_node(CUgraph graph, CUgraphNode handle) {
    for (size_t i = 0; i < graph->count; i++) {
        if (graph->nodes[i].id == (uint64_t)handle) {
            return &graph->nodes[i];
        }
    }
    return NULL;
}

static CUresult check_dependencies(CUgraph graph, const CUgraphNode *dependencies, size_t count) {
    REQUIRE(graph != NULL, CUDA_ERROR_INVALID_VALUE);
    for (size_t i = 0; i < count; i++) {
        REQUIRE(find_node(graph, dependencies[i]) != NULL, CUDA_ERROR_INVALID_VALUE);
    }
    return CUDA_SUCCESS;
}

CUresult cuGraphCreate(CUgraph *graph, unsigned flags) {
    SIM_ENTER(NEEDS_INIT);
    REQUIRE(flags == 0, CUDA_ERROR_INVALID_VALUE);
    *graph = graph_create();
    return CUDA_SUCCESS;
}

CUresult cuGraphClone(CUgraph *clone, CUgraph graph) {
    SIM_ENTER(NEEDS_INIT);
    *clone = add_copies(graph_create(), graph);
    return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph) {
    SIM_ENTER(NEEDS_INIT);
    REQUIRE(graph != NULL, CUDA_ERROR_INVALID_VALUE);
    graph_destroy(graph);
    return CUDA_SUCCESS;
}

CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode *nodes, size_t *count) {
    SIM_ENTER(NEEDS_INIT);
    for (size_t i = 0; nodes != NULL && i < *count; i++) {
        nodes[i] = i < graph->count ? (CUgraphNode)graph->nodes[i].id : NULL;
    }
    *count = nodes != NULL ? MIN(*count, graph->count) : graph->count;
    return CUDA_SUCCESS;
}

static CUresult create_kernel_op(struct op **op, const CUDA_KERNEL_NODE_PARAMS *params) {
    return launch_create_op(op, params->func != NULL ? params->func : (CUfunction)params->kern,
                            (unsigned[]){params->gridDimX, params->gridDimY, params->gridDimZ},
                            params->kernelParams, params->extra);
}

CUresult cuGraphAddKernelNode_v2(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                                 size_t count, const CUDA_KERNEL_NODE_PARAMS *params) {
    SIM_ENTER(NEEDS_CONTEXT);
    TRY(check_dependencies(graph, dependencies, count));
    struct op *op = NULL;
    TRY(create_kernel_op(&op, params));
    *node = graph_add(graph, op);
    return CUDA_SUCCESS;
}

CUresult cuGraphAddMemcpyNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                              size_t count, const CUDA_MEMCPY3D *copy, CUcontext context) {
    SIM_ENTER(NEEDS_CONTEXT);
    REQUIRE(context != NULL, CUDA_ERROR_INVALID_VALUE);
    TRY(check_dependencies(graph, dependencies, count));
    struct op *op = NULL;
    TRY(transfer_create_op(&op, transfer_from_3d(copy)));
    *node = graph_add(graph, op);
    return CUDA_SUCCESS;
}

/* The child's nodes are copied in, and its last one stands for it. */
CUresult cuGraphAddChildGraphNode(CUgraphNode *node, CUgraph graph, const CUgraphNode *dependencies,
                                  size_t count, CUgraph child) {
    SIM_ENTER(NEEDS_INIT);
    TRY(check_dependencies(graph, dependencies, count));
    REQUIRE(child != NULL && child != graph && child->count > 0, CUDA_ERROR_INVALID_VALUE);
    add_copies(graph, child);
    *node = (CUgraphNode)graph->nodes[graph->count - 1].id;
    return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *exec, CUgraph graph, unsigned long long flags) {
    SIM_ENTER(NEEDS_CONTEXT);
    REQUIRE(graph != NULL, CUDA_ERROR_INVALID_VALUE);
    REQUIRE((flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH) == 0, CUDA_ERROR_NOT_SUPPORTED);
    int device = context_current()->device;
    TRY(device_charge(device, graph->count * NODE_DEVICE_BYTES));
    *exec = sim_alloc(sizeof **exec);
    **exec = (struct CUgraphExec_st){.graph = add_copies(graph_create(), graph), .device = device};
    DL_APPEND(execs, *exec);
    return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec exec) {
    SIM_ENTER(NEEDS_INIT);
    REQUIRE(exec != NULL, CUDA_ERROR_INVALID_VALUE);
    device_refund(exec->device, exec->graph->count * NODE_DEVICE_BYTES);
    graph_destroy(exec->graph);
    DL_DELETE(execs, exec);
    free(exec);
    return CUDA_SUCCESS;
}

CUresult cuGraphExecUpdate_v2(CUgraphExec exec, CUgraph graph, CUgraphExecUpdateResultInfo *info) {
    SIM_ENTER(NEEDS_CONTEXT);
    *info = (CUgraphExecUpdateResultInfo){.result = CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED};
    REQUIRE(exec->graph->count == graph->count, CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
    for (size_t i = 0; i < graph->count; i++) {
        REQUIRE(exec->graph->nodes[i].op->type == graph->nodes[i].op->type,
                CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
    }
    for (size_t i = 0; i < graph->count; i++) {
        op_destroy(exec->graph->nodes[i].op);
        exec->graph->nodes[i].op = op_clone(graph->nodes[i].op);
    }
    info->result = CU_GRAPH_EXEC_UPDATE_SUCCESS;
    return CUDA_SUCCESS;
}

CUresult cuGraphExecKernelNodeSetParams_v2(CUgraphExec exec, CUgraphNode handle,
                                           const CUDA_KERNEL_NODE_PARAMS *params) {
    SIM_ENTER(NEEDS_CONTEXT);
    struct node *node = find_node(exec->graph, handle);
    REQUIRE(node != NULL, CUDA_ERROR_INVALID_VALUE);
    struct op *op = NULL;
    TRY(create_kernel_op(&op, params));
    op_destroy(node->op);
    node->op = op;
    return CUDA_SUCCESS;
}

static CUresult launch(CUgraphExec exec, CUstream handle) {
    CUstream stream = NULL;
    TRY(stream_resolve(handle, &stream));
    REQUIRE(exec != NULL, CUDA_ERROR_INVALID_VALUE);
    sim_spend_us(sim.config.profile->launch_us);
    for (size_t i = 0; i < exec->graph->count; i++) {
        TRY(stream_submit(stream, op_clone(exec->graph->nodes[i].op)));
    }
    return CUDA_SUCCESS;
}

SIM_STREAM_CALL(cuGraphLaunch, _ptsz, (CUgraphExec exec, CUstream stream), launch(exec, stream))
