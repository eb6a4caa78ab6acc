/* The ways in which a graph can be run. They differ in speed, and in which operands they stage: a
 * staged operand is copied into the workspace before the main kernel, or out of it afterwards. */
#ifndef SIMGPU_DNN_ENGINES_H
#define SIMGPU_DNN_ENGINES_H

#include "graph.h"

enum { MOST_ENGINES = 3 };

/* A graph's engines are numbered from the fastest to the one with the least workspace. */
int64_t engines_count(const struct graph *graph);
bool engine_needs_tensor_cores(const struct graph *graph, int64_t index);
uint64_t engine_workspace_bytes(const struct graph *graph, int64_t index);
/* There is an address for each of the graph's operands. */
int engine_run(const struct dnn_handle *handle, const struct graph *graph, int64_t index,
               char *const *addresses, char *workspace);

#endif
