/* Graphs. Nodes run one after another in the order they were added, which every
 * dependency that can be given here agrees with. */
#ifndef SIMGPU_GRAPH_H
#define SIMGPU_GRAPH_H

#include "work/queue.h"

CUgraph graph_create(void);
void graph_destroy(CUgraph graph);
/* Owns the op from here on. */
CUgraphNode graph_add(CUgraph graph, struct op *op);

#endif
