/* The runtime stand-in's stream, event and graph calls. Each forwards to one driver function. */
#include "runtime.h"

#define FORWARD(name, parameters, call) \
    cudaError_t name parameters {       \
        return WITH_CONTEXT(call);      \
    }

FORWARD(cudaStreamCreate, (cudaStream_t * stream), DRIVER(cuStreamCreate)(stream, 0))
FORWARD(cudaStreamCreateWithFlags, (cudaStream_t * stream, unsigned flags),
        DRIVER(cuStreamCreate)(stream, flags))
FORWARD(cudaStreamCreateWithPriority, (cudaStream_t * stream, unsigned flags, int priority),
        DRIVER(cuStreamCreateWithPriority)(stream, flags, priority))
FORWARD(cudaStreamDestroy, (cudaStream_t stream), DRIVER_V2(cuStreamDestroy)(stream))
FORWARD(cudaStreamGetPriority, (cudaStream_t stream, int *priority),
        DRIVER(cuStreamGetPriority)(stream, priority))
FORWARD(cudaStreamQuery, (cudaStream_t stream), DRIVER(cuStreamQuery)(stream))
FORWARD(cudaStreamSynchronize, (cudaStream_t stream), DRIVER(cuStreamSynchronize)(stream))
FORWARD(cudaStreamWaitEvent, (cudaStream_t stream, cudaEvent_t event, unsigned flags),
        DRIVER(cuStreamWaitEvent)(stream, event, flags))
FORWARD(cudaLaunchHostFunc, (cudaStream_t stream, cudaHostFn_t function, void *argument),
        DRIVER(cuLaunchHostFunc)(stream, function, argument))
FORWARD(cudaStreamAddCallback,
        (cudaStream_t stream, cudaStreamCallback_t callback, void *argument, unsigned flags),
        DRIVER(cuStreamAddCallback)(stream, (CUstreamCallback)(void *)callback, argument, flags))

FORWARD(cudaEventCreate, (cudaEvent_t * event), DRIVER(cuEventCreate)(event, 0))
FORWARD(cudaEventCreateWithFlags, (cudaEvent_t * event, unsigned flags),
        DRIVER(cuEventCreate)(event, flags))
FORWARD(cudaEventDestroy, (cudaEvent_t event), DRIVER_V2(cuEventDestroy)(event))
FORWARD(cudaEventRecord, (cudaEvent_t event, cudaStream_t stream),
        DRIVER(cuEventRecord)(event, stream))
FORWARD(cudaEventRecordWithFlags, (cudaEvent_t event, cudaStream_t stream, unsigned flags),
        DRIVER(cuEventRecordWithFlags)(event, stream, flags))
FORWARD(cudaEventQuery, (cudaEvent_t event), DRIVER(cuEventQuery)(event))
FORWARD(cudaEventSynchronize, (cudaEvent_t event), DRIVER(cuEventSynchronize)(event))
FORWARD(cudaEventElapsedTime, (float *milliseconds, cudaEvent_t start, cudaEvent_t end),
        DRIVER(cuEventElapsedTime)(milliseconds, start, end))

FORWARD(cudaStreamBeginCapture, (cudaStream_t stream, enum cudaStreamCaptureMode mode),
        DRIVER_V2(cuStreamBeginCapture)(stream, (CUstreamCaptureMode)mode))
FORWARD(cudaStreamEndCapture, (cudaStream_t stream, cudaGraph_t *graph),
        DRIVER(cuStreamEndCapture)(stream, graph))
FORWARD(cudaStreamIsCapturing, (cudaStream_t stream, enum cudaStreamCaptureStatus *status),
        DRIVER(cuStreamIsCapturing)(stream, (CUstreamCaptureStatus *)status))
FORWARD(cudaThreadExchangeStreamCaptureMode, (enum cudaStreamCaptureMode * mode),
        DRIVER(cuThreadExchangeStreamCaptureMode)((CUstreamCaptureMode *)mode))
FORWARD(cudaGraphGetNodes, (cudaGraph_t graph, cudaGraphNode_t *nodes, size_t *count),
        DRIVER(cuGraphGetNodes)(graph, nodes, count))
FORWARD(cudaGraphInstantiate, (cudaGraphExec_t * exec, cudaGraph_t graph, unsigned long long flags),
        DRIVER(cuGraphInstantiateWithFlags)(exec, graph, flags))
FORWARD(cudaGraphInstantiateWithFlags,
        (cudaGraphExec_t * exec, cudaGraph_t graph, unsigned long long flags),
        DRIVER(cuGraphInstantiateWithFlags)(exec, graph, flags))
FORWARD(cudaGraphLaunch, (cudaGraphExec_t exec, cudaStream_t stream),
        DRIVER(cuGraphLaunch)(exec, stream))
FORWARD(cudaGraphDestroy, (cudaGraph_t graph), DRIVER(cuGraphDestroy)(graph))
FORWARD(cudaGraphExecDestroy, (cudaGraphExec_t exec), DRIVER(cuGraphExecDestroy)(exec))

cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, enum cudaStreamCaptureStatus *status,
                                     unsigned long long *id, cudaGraph_t *graph,
                                     const cudaGraphNode_t **dependencies,
                                     const cudaGraphEdgeData **edges, size_t *count) {
    if (edges != NULL) {
        *edges = NULL;
    }
    return WITH_CONTEXT(DRIVER_V2(cuStreamGetCaptureInfo)(
        stream, (CUstreamCaptureStatus *)status, (cuuint64_t *)id, graph, dependencies, count));
}

/* CUDA 12's version of cudaStreamGetCaptureInfo, which has no parameter for edge data. */
EXPORTED cudaError_t cudaStreamGetCaptureInfo_v2(cudaStream_t stream,
                                                 enum cudaStreamCaptureStatus *status,
                                                 unsigned long long *id, cudaGraph_t *graph,
                                                 const cudaGraphNode_t **dependencies,
                                                 size_t *count) {
    return cudaStreamGetCaptureInfo(stream, status, id, graph, dependencies, NULL, count);
}
