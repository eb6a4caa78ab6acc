/* Graphs. Nodes run one after another in the order they were added, which every
 * dependency that can be given here agrees with. */
#ifndef SIMGPU_GRAPH_H
#define SIMGPU_GRAPH_H

#include "work/queue.h"

CUgraph graph_create(void);
void graph_destroy(CUgraph graph);
/* Owns the op from here on. */
CUgraphNode graph_add(CUgraph graph, struct op *op);
CUresult graph_add_child(CUgraphNode *node, CUgraph graph, CUgraph child);
CUresult graph_check_dependencies(CUgraph graph, const CUgraphNode *dependencies, size_t count);

/* These two give NULL if there is no such graph, and the next two then fail. */
CUgraph graph_with_node(CUgraphNode node);
CUgraph graph_of_exec(CUgraphExec exec);
/* The op must be of the node's kind. It is destroyed if the call fails. */
CUresult graph_replace(CUgraph graph, CUgraphNode node, struct op *op);
/* The new child must have the same kinds of nodes as the old one, in the same order. */
CUresult graph_replace_child(CUgraph graph, CUgraphNode node, CUgraph child);

#endif
