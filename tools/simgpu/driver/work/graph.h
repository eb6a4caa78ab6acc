/* CUDA graphs. A graph is a list of ops (work/queue.h), and a launch submits a copy of each op to
 * the stream in the order in which the nodes were added. That order satisfies all dependencies,
 * because a node can depend only on nodes that already exist. capture.c and graph_nodes.c build
 * graphs through this header. */
#ifndef SIMGPU_GRAPH_H
#define SIMGPU_GRAPH_H

#include "work/queue.h"

CUgraph graph_create(void);
void graph_destroy(CUgraph graph);
/* Appends a node and returns its handle. The graph takes ownership of the op. */
CUgraphNode graph_add(CUgraph graph, struct op *op);
/* Appends a copy of `child` as a child graph node, and returns the node's handle in `node`. Fails
 * if the child is empty or has memory nodes. */
CUresult graph_add_child(CUgraphNode *node, CUgraph graph, CUgraph child);
/* Returns CUDA_ERROR_INVALID_VALUE unless every dependency is a node of the graph. */
CUresult graph_check_dependencies(CUgraph graph, const CUgraphNode *dependencies, size_t count);

/* These return the graph that a node was added to, and an executable graph's own copy of its
 * source. Both return NULL if there is no such graph. graph_replace and graph_replace_child fail
 * when given that NULL. */
CUgraph graph_with_node(CUgraphNode node);
CUgraph graph_of_exec(CUgraphExec exec);
/* Replaces the node's op, and takes ownership of `op` even on failure. Fails unless the new op has
 * the same type as the node. */
CUresult graph_replace(CUgraph graph, CUgraphNode node, struct op *op);
/* Replaces the contents of a child graph node. Fails unless the new child has the same types of
 * nodes as the old child, in the same order. */
CUresult graph_replace_child(CUgraph graph, CUgraphNode node, CUgraph child);

#endif
