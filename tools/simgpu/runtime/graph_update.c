/* Updating an instantiated graph, as llama.cpp does between tokens. */
#include "runtime.h"

cudaError_t cudaGraphExecUpdate(cudaGraphExec_t exec, cudaGraph_t graph,
                                cudaGraphExecUpdateResultInfo *info) {
    return WITH_CONTEXT(
        DRIVER_V2(cuGraphExecUpdate)(exec, graph, (CUgraphExecUpdateResultInfo *)info));
}
