#include "work/graph.h"
#include "memory/graph_memory.h"
#include "work/operators.h"
#include "work/stream.h"
#include "work/transfer.h"
#include "work/user_object.h"

#include <stdlib.h>
#include <utlist.h>

enum { NODE_DEVICE_BYTES = 4096 };

struct CUgraph_st {
    CUgraph prev, next;
    struct op **ops;
    uint64_t *ids; /* one for each op; an id is also the node's handle */
    size_t count;
    struct ranges places;   /* maps each id to its index + 1 */
    struct ranges children; /* maps the id of each child graph node to its number of ops */
    struct op *holders;     /* a list of ops that hold references to user objects */
    bool has_memory;        /* the graph has allocation or free nodes */
    bool is_instance;       /* the graph is the private copy inside a CUgraphExec */
    /* Set only if has_memory, since such a graph may have only one executable at a time. */
    CUgraphExec instance;
};

struct CUgraphExec_st {
    CUgraphExec prev, next;
    CUgraph graph, source;
    int device;
    bool frees_first;
};

/* All graphs and executable graphs. Those that the program never destroys stay on these lists until
 * the process exits. */
static CUgraph graphs;
static CUgraphExec execs;

CUgraph graph_create(void) {
    CUgraph graph = sim_alloc(sizeof *graph);
    DL_APPEND(graphs, graph);
    return graph;
}

static void drop_holders(CUgraph graph) {
    while (graph->holders != NULL) {
        struct op *holder = graph->holders;
        graph->holders = holder->next;
        op_destroy(holder);
    }
}

static void copy_holders(CUgraph graph, CUgraph source) {
    for (const struct op *holder = source->holders; holder != NULL; holder = holder->next) {
        struct op *copy = op_clone(holder);
        LL_PREPEND(graph->holders, copy);
    }
}

void graph_destroy(CUgraph graph) {
    for (size_t i = 0; i < graph->count; i++) {
        op_destroy(graph->ops[i]);
    }
    if (graph->instance != NULL) {
        graph->instance->source = NULL;
    }
    drop_holders(graph);
    DL_DELETE(graphs, graph);
    ranges_clear(&graph->places);
    ranges_clear(&graph->children);
    free(graph->ops);
    free(graph->ids);
    free(graph);
}

static CUgraphNode add_as(CUgraph graph, struct op *op, uint64_t id) {
    size_t count = graph->count++;
    if ((count & (count - 1)) == 0) {
        graph->ops = sim_resize(graph->ops, MAX(2 * count, 1) * sizeof(struct op *));
        graph->ids = sim_resize(graph->ids, MAX(2 * count, 1) * sizeof *graph->ids);
    }
    graph->ops[count] = op;
    graph->ids[count] = id;
    graph->has_memory |= graph_memory_is_op(op);
    ranges_set(&graph->places, id, id + 1, count + 1);
    return (CUgraphNode)id;
}

CUgraphNode graph_add(CUgraph graph, struct op *op) {
    return add_as(graph, op, ++sim.serial);
}

static CUgraph add_copies(CUgraph graph, CUgraph source) {
    for (size_t i = 0; i < source->count; i++) {
        uint64_t id = source->ids[i];
        add_as(graph, op_clone(source->ops[i]), id);
        ranges_set(&graph->children, id, id + 1, ranges_get(&source->children, id, NULL));
    }
    copy_holders(graph, source);
    return graph;
}

static struct op **find_node(CUgraph graph, CUgraphNode handle) {
    uint64_t place = ranges_get(&graph->places, (uint64_t)handle, NULL);
    return place != 0 ? &graph->ops[place - 1] : NULL;
}

CUresult graph_check_dependencies(CUgraph graph, const CUgraphNode *dependencies, size_t count) {
    REQUIRE(graph != NULL, CUDA_ERROR_INVALID_VALUE);
    for (size_t i = 0; i < count; i++) {
        REQUIRE(find_node(graph, dependencies[i]) != NULL, CUDA_ERROR_INVALID_VALUE);
    }
    return CUDA_SUCCESS;
}

/* A copy of a graph has the same node handles, so the node's own graph is the oldest that contains
 * it. */
CUgraph graph_with_node(CUgraphNode node) {
    CUgraph graph = graphs;
    while (graph != NULL && (graph->is_instance || find_node(graph, node) == NULL)) {
        graph = graph->next;
    }
    return graph;
}

CUgraph graph_of_exec(CUgraphExec exec) {
    return exec != NULL ? exec->graph : NULL;
}

CUresult graph_replace(CUgraph graph, CUgraphNode node, struct op *op) {
    struct op **place = graph != NULL ? find_node(graph, node) : NULL;
    bool is_same_kind = place != NULL && (*place)->type == op->type &&
                        (!(*place)->has_node_type || (*place)->node_type == op->node_type) &&
                        ranges_get(&graph->children, (uint64_t)node, NULL) == 0;
    op_destroy(is_same_kind ? *place : op);
    REQUIRE(is_same_kind, CUDA_ERROR_INVALID_VALUE);
    *place = op;
    return CUDA_SUCCESS;
}

/* The child's ops are copied into the graph, and the handle of the last copy represents the
 * child. */
CUresult graph_add_child(CUgraphNode *node, CUgraph graph, CUgraph child) {
    REQUIRE(child != NULL && child != graph && child->count > 0, CUDA_ERROR_INVALID_VALUE);
    REQUIRE(!child->has_memory, CUDA_ERROR_NOT_SUPPORTED);
    for (size_t i = 0; i < child->count; i++) {
        *node = graph_add(graph, op_clone(child->ops[i]));
    }
    copy_holders(graph, child);
    ranges_set(&graph->children, (uint64_t)*node, (uint64_t)*node + 1, child->count);
    return CUDA_SUCCESS;
}

/* Replaces `source->count` ops with copies of the source's ops. Returns false, and replaces none,
 * if any pair differs in type. */
static bool update_ops(struct op **ops, CUgraph source) {
    for (size_t i = 0; i < source->count; i++) {
        if (ops[i]->type != source->ops[i]->type) {
            return false;
        }
    }
    for (size_t i = 0; i < source->count; i++) {
        op_destroy(ops[i]);
        ops[i] = op_clone(source->ops[i]);
    }
    return true;
}

CUresult graph_replace_child(CUgraph graph, CUgraphNode node, CUgraph child) {
    REQUIRE(graph != NULL && child != NULL && child != graph && child->count > 0 &&
                ranges_get(&graph->children, (uint64_t)node, NULL) == child->count &&
                update_ops(find_node(graph, node) + 1 - child->count, child),
            CUDA_ERROR_INVALID_VALUE);
    copy_holders(graph, child);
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
    REQUIRE(!graph->has_memory, CUDA_ERROR_NOT_SUPPORTED);
    *clone = add_copies(graph_create(), graph);
    return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph) {
    SIM_ENTER(NEEDS_INIT);
    REQUIRE(graph != NULL, CUDA_ERROR_INVALID_VALUE);
    graph_destroy(graph);
    return CUDA_SUCCESS;
}

static CUresult list_nodes(CUgraph graph, size_t most, CUgraphNode *nodes, size_t *count) {
    REQUIRE(graph != NULL && count != NULL, CUDA_ERROR_INVALID_VALUE);
    size_t listed = MIN(graph->count, most);
    for (size_t i = 0; nodes != NULL && i < *count; i++) {
        nodes[i] = i < listed ? (CUgraphNode)graph->ids[i] : NULL;
    }
    *count = nodes != NULL ? MIN(*count, listed) : listed;
    return CUDA_SUCCESS;
}

CUresult cuGraphGetNodes(CUgraph graph, CUgraphNode *nodes, size_t *count) {
    SIM_ENTER(NEEDS_INIT);
    return list_nodes(graph, SIZE_MAX, nodes, count);
}

/* Every graph is a chain here, so it has at most one root. */
CUresult cuGraphGetRootNodes(CUgraph graph, CUgraphNode *nodes, size_t *count) {
    SIM_ENTER(NEEDS_INIT);
    return list_nodes(graph, 1, nodes, count);
}

/* The types of captured nodes are not recorded. */
CUresult cuGraphNodeGetType(CUgraphNode node, CUgraphNodeType *type) {
    SIM_ENTER(NEEDS_INIT);
    CUgraph graph = graph_with_node(node);
    REQUIRE(graph != NULL && type != NULL, CUDA_ERROR_INVALID_VALUE);
    const struct op *op = *find_node(graph, node);
    bool is_child = ranges_get(&graph->children, (uint64_t)node, NULL) != 0;
    REQUIRE(is_child || op->has_node_type, CUDA_ERROR_NOT_SUPPORTED);
    *type = is_child ? CU_GRAPH_NODE_TYPE_GRAPH : op->node_type;
    return CUDA_SUCCESS;
}

CUresult cuGraphRetainUserObject(CUgraph graph, CUuserObject object, unsigned count,
                                 unsigned flags) {
    SIM_ENTER(NEEDS_INIT);
    REQUIRE(graph != NULL && object != NULL && count > 0, CUDA_ERROR_INVALID_VALUE);
    struct op *holder = user_object_holder(object, count, flags == CU_GRAPH_USER_OBJECT_MOVE);
    LL_PREPEND(graph->holders, holder);
    return CUDA_SUCCESS;
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *exec, CUgraph graph, unsigned long long flags) {
    SIM_ENTER(NEEDS_CONTEXT);
    REQUIRE(graph != NULL, CUDA_ERROR_INVALID_VALUE);
    REQUIRE((flags & CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH) == 0, CUDA_ERROR_NOT_SUPPORTED);
    REQUIRE(graph->instance == NULL, CUDA_ERROR_NOT_SUPPORTED);
    int device = context_current()->device;
    TRY(device_charge(device, graph->count * NODE_DEVICE_BYTES));
    *exec = sim_alloc(sizeof **exec);
    **exec = (struct CUgraphExec_st){
        .graph = add_copies(graph_create(), graph),
        .device = device,
        .frees_first = (flags & CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH) != 0};
    (*exec)->graph->is_instance = true;
    if (graph->has_memory) {
        graph->instance = *exec;
        (*exec)->source = graph;
    }
    DL_APPEND(execs, *exec);
    return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec exec) {
    SIM_ENTER(NEEDS_INIT);
    REQUIRE(exec != NULL, CUDA_ERROR_INVALID_VALUE);
    device_refund(exec->device, exec->graph->count * NODE_DEVICE_BYTES);
    if (exec->source != NULL) {
        exec->source->instance = NULL;
    }
    graph_destroy(exec->graph);
    DL_DELETE(execs, exec);
    free(exec);
    return CUDA_SUCCESS;
}

CUresult cuGraphExecUpdate_v2(CUgraphExec exec, CUgraph graph, CUgraphExecUpdateResultInfo *info) {
    SIM_ENTER(NEEDS_CONTEXT);
    *info = (CUgraphExecUpdateResultInfo){.result = CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED};
    REQUIRE(exec->graph->count == graph->count && update_ops(exec->graph->ops, graph),
            CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE);
    drop_holders(exec->graph);
    copy_holders(exec->graph, graph);
    info->result = CU_GRAPH_EXEC_UPDATE_SUCCESS;
    return CUDA_SUCCESS;
}

static CUresult launch(CUgraphExec exec, CUstream handle) {
    CUstream stream = NULL;
    TRY(stream_resolve(handle, &stream));
    REQUIRE(exec != NULL, CUDA_ERROR_INVALID_VALUE);
    CUgraph graph = exec->graph;
    operators_check_graph(graph->ops, graph->count);
    TRY(graph_memory_admit(graph->ops, graph->count, exec->frees_first));
    sim_spend_us(sim.config.profile->launch_us);
    bool blocks = false;
    for (size_t i = 0; i < graph->count; i++) {
        blocks |= transfer_blocks_replay(graph->ops[i]);
        TRY(stream_submit(stream, op_clone(graph->ops[i])));
    }
    for (const struct op *holder = graph->holders; holder != NULL; holder = holder->next) {
        TRY(stream_submit(stream, op_clone(holder)));
    }
    return blocks && stream->capture == NULL ? stream_synchronize(stream) : CUDA_SUCCESS;
}

SIM_STREAM_CALL(cuGraphLaunch, _ptsz, (CUgraphExec exec, CUstream stream), launch(exec, stream))
