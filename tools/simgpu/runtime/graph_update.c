/* cudaGraphExecUpdate for the runtime stand-in. llama.cpp calls it between tokens. */
#include "runtime.h"

cudaError_t cudaGraphExecUpdate(cudaGraphExec_t exec, cudaGraph_t graph,
                                cudaGraphExecUpdateResultInfo *info) {
    return WITH_CONTEXT(
        DRIVER_V2(cuGraphExecUpdate)(exec, graph, (CUgraphExecUpdateResultInfo *)info));
}
