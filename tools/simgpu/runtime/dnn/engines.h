/* The "engines" of cuDNN's backend API, which are alternative implementations of an operation
 * graph. A convolution has three engines, and any other supported graph has one. Engines differ in
 * speed, and in which operands they keep in the workspace. Such an operand is "staged": an extra
 * kernel copies it into the workspace before the main kernel, or out of the workspace
 * afterwards. */
#ifndef SIMGPU_DNN_ENGINES_H
#define SIMGPU_DNN_ENGINES_H

#include "graph.h"

enum { MOST_ENGINES = 3 };

/* Returns the number of engines, which is 0 for an unsupported graph. Engine 0 is the fastest, and
 * the last engine needs the least workspace. */
int64_t engines_count(const struct graph *graph);
bool engine_needs_tensor_cores(const struct graph *graph, int64_t index);
uint64_t engine_workspace_bytes(const struct graph *graph, int64_t index);
/* Launches the engine's kernels, and returns a cuDNN status. `addresses` has one entry for each of
 * the graph's operands. */
int engine_run(const struct dnn_handle *handle, const struct graph *graph, int64_t index,
               char *const *addresses, char *workspace);

#endif
