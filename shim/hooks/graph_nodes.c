/* Hooks on building and editing graphs node by node, without stream capture.
 *
 * memshim does not record what such a graph uses, and the graph may run at any later time. So:
 * - After a kernel node is added or changed, the pager keeps every byte that is allocated at that
 *   time, even if its tensor is freed (safety rule 7, docs/architecture.md).
 * - The memory of a copy node or a memset node is locked on the device.
 * - The memory of an allocation node is passed through to the driver, and only counted. */
#include "shim/cuda/memory/memory.h"
#include "shim/cuda/memory/unmanaged.h"
#include "shim/hooks/requester.h"
#include "shim/hooks/sharing.h"

static CUresult keep_freed_bytes(void) {
    if (process_manages()) {
        process_lock();
        pager_keep_for_graphs(process.pager);
        process_unlock();
    }
    return CUDA_SUCCESS;
}

/* Locks the memory of a copy node or a memset node on the device, from `address` to the end of its
 * allocation. The program holds the node as one handle, so memshim cannot split the node into parts
 * for device pages and host pages. */
static CUresult lock_on_device(CUdeviceptr address) {
    bool ours = false;
    return sharing_lock_on_device(address, REST_OF_ALLOCATION, &ours);
}

static CUresult lock_copy(const CUDA_MEMCPY3D *copy) {
    CUresult result = copy != NULL && copy->srcMemoryType != CU_MEMORYTYPE_HOST
                          ? lock_on_device(copy->srcDevice)
                          : CUDA_SUCCESS;
    return result == CUDA_SUCCESS && copy != NULL && copy->dstMemoryType != CU_MEMORYTYPE_HOST
               ? lock_on_device(copy->dstDevice)
               : result;
}

static CUresult lock_fill(const CUDA_MEMSET_NODE_PARAMS *fill) {
    return fill != NULL ? lock_on_device(fill->dst) : CUDA_SUCCESS;
}

static CUresult prepare_node(const CUgraphNodeParams *node) {
    if (node != NULL && node->type == CU_GRAPH_NODE_TYPE_MEMCPY) {
        return lock_copy(&node->memcpy.copyParams);
    }
    return node != NULL && node->type == CU_GRAPH_NODE_TYPE_MEMSET
               ? lock_on_device(node->memset.dst)
               : keep_freed_bytes();
}

#define NODE_HOOK(symbol, parameters, arguments, preparation)            \
    CUresult symbol parameters {                                         \
        CUresult result = preparation;                                   \
        return result != CUDA_SUCCESS ? result : REAL(symbol) arguments; \
    }
#define NEW_NODE CUgraphNode *node, CUgraph graph, const CUgraphNode *after
#define EXEC_NODE CUgraphExec exec, CUgraphNode node

#define KERNEL_NODE_HOOKS(revision, type)                                                   \
    NODE_HOOK(cuGraphAddKernelNode##revision, (NEW_NODE, size_t count, const type *kernel), \
              (node, graph, after, count, kernel), keep_freed_bytes())                      \
    NODE_HOOK(cuGraphKernelNodeSetParams##revision, (CUgraphNode node, const type *kernel), \
              (node, kernel), keep_freed_bytes())                                           \
    NODE_HOOK(cuGraphExecKernelNodeSetParams##revision, (EXEC_NODE, const type *kernel),    \
              (exec, node, kernel), keep_freed_bytes())
#define TRANSFER_NODE_HOOKS(kind, type, prepare)                                                  \
    NODE_HOOK(cuGraphAdd##kind##Node,                                                             \
              (NEW_NODE, size_t count, const type *what, CUcontext context),                      \
              (node, graph, after, count, what, context), prepare(what))                          \
    NODE_HOOK(cuGraph##kind##NodeSetParams, (CUgraphNode node, const type *what), (node, what),   \
              prepare(what))                                                                      \
    NODE_HOOK(cuGraphExec##kind##NodeSetParams, (EXEC_NODE, const type *what, CUcontext context), \
              (exec, node, what, context), prepare(what))

KERNEL_NODE_HOOKS(, CUDA_KERNEL_NODE_PARAMS_v1)
KERNEL_NODE_HOOKS(_v2, CUDA_KERNEL_NODE_PARAMS)
TRANSFER_NODE_HOOKS(Memcpy, CUDA_MEMCPY3D, lock_copy)
TRANSFER_NODE_HOOKS(Memset, CUDA_MEMSET_NODE_PARAMS, lock_fill)
NODE_HOOK(cuGraphNodeSetParams, (CUgraphNode node, CUgraphNodeParams *what), (node, what),
          prepare_node(what))
NODE_HOOK(cuGraphExecNodeSetParams, (EXEC_NODE, CUgraphNodeParams *what), (exec, node, what),
          prepare_node(what))

/* The arguments of the calls that can add a node for an allocation. */
struct new_node {
    CUgraphNode *node;
    CUgraph graph;
    const CUgraphNode *after;
    size_t count;
    void *what;
    const CUgraphEdgeData *edges;
};

static CUresult ask_allocation_node(const struct memory_request *request) {
    const struct new_node *new = request->arguments;
    return REAL(cuGraphAddMemAllocNode)(new->node, new->graph, new->after, new->count, new->what);
}

static CUresult ask_node(const struct memory_request *request) {
    const struct new_node *new = request->arguments;
    return REAL(cuGraphAddNode)(new->node, new->graph, new->after, new->count, new->what);
}

static CUresult ask_node_v2(const struct memory_request *request) {
    const struct new_node *new = request->arguments;
    return REAL(cuGraphAddNode_v2)(new->node, new->graph, new->after, new->edges, new->count,
                                   new->what);
}

/* Adds an allocation node. As with a captured cuMemAllocAsync, the memory belongs to the graph. The
 * memory is passed through to the driver, and is counted until a free node or a call frees it. */
static CUresult allocate(struct memory_request request) {
    if (process_mode() == MODE_OFF || request.graph_node->type != CU_MEM_LOCATION_TYPE_DEVICE ||
        (unsigned)request.graph_node->id >= MAX_DEVICES) {
        return request.ask_driver(&request);
    }
    CUresult result = memory_allocate(request);
    if (result == CUDA_SUCCESS) {
        process_lock();
        unmanaged_set_graph(*request.address, ((const struct new_node *)request.arguments)->graph);
        process_unlock();
    }
    return result;
}

static CUresult count_free(CUresult result, CUdeviceptr address) {
    if (result == CUDA_SUCCESS && process_mode() != MODE_OFF) {
        process_lock();
        unmanaged_remove(address);
        process_unlock();
    }
    return result;
}

CUresult cuGraphAddMemAllocNode(NEW_NODE, size_t count, CUDA_MEM_ALLOC_NODE_PARAMS *what) {
    if (what == NULL) {
        return REAL(cuGraphAddMemAllocNode)(node, graph, after, count, what);
    }
    return allocate(
        (struct memory_request){&what->dptr, what->bytesize, REQUESTER(), ask_allocation_node,
                                &(struct new_node){node, graph, after, count, what, NULL},
                                .graph_node = &what->poolProps.location});
}

CUresult cuGraphAddMemFreeNode(NEW_NODE, size_t count, CUdeviceptr address) {
    return count_free(REAL(cuGraphAddMemFreeNode)(node, graph, after, count, address), address);
}

static CUresult add_node(struct memory_request request, CUgraphNodeParams *what) {
    if (what != NULL && what->type == CU_GRAPH_NODE_TYPE_MEM_ALLOC) {
        request.address = &what->alloc.dptr;
        request.size_bytes = what->alloc.bytesize;
        request.graph_node = &what->alloc.poolProps.location;
        return allocate(request);
    }
    if (what != NULL && what->type == CU_GRAPH_NODE_TYPE_MEM_FREE) {
        return count_free(request.ask_driver(&request), what->free.dptr);
    }
    CUresult result = prepare_node(what);
    return result != CUDA_SUCCESS ? result : request.ask_driver(&request);
}

CUresult cuGraphAddNode(NEW_NODE, size_t count, CUgraphNodeParams *what) {
    return add_node(
        (struct memory_request){.requester = REQUESTER(),
                                ask_node,
                                &(struct new_node){node, graph, after, count, what, NULL}},
        what);
}

CUresult cuGraphAddNode_v2(NEW_NODE, const CUgraphEdgeData *edges, size_t count,
                           CUgraphNodeParams *what) {
    return add_node(
        (struct memory_request){.requester = REQUESTER(),
                                ask_node_v2,
                                &(struct new_node){node, graph, after, count, what, edges}},
        what);
}
