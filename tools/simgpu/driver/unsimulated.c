/* Entry points that are not simulated, and that fail with CUDA_ERROR_NOT_SUPPORTED. They exist
 * because cuda.core will not start on a driver that lacks one of them. */
#include "sim.h"

static CUresult refuse(void) {
    return CUDA_ERROR_NOT_SUPPORTED;
}

#define UNSIMULATED(name)                            \
    CUresult unsimulated_##name(void) __asm__(#name) \
        __attribute__((alias("refuse"), visibility("default")))

UNSIMULATED(cuArray3DCreate_v2);
UNSIMULATED(cuArrayDestroy);
UNSIMULATED(cuCtxFromGreenCtx);
UNSIMULATED(cuDevResourceGenerateDesc);
UNSIMULATED(cuGraphChildGraphNodeGetGraph);
UNSIMULATED(cuGraphInstantiateWithParams);
UNSIMULATED(cuGraphNodeFindInClone);
UNSIMULATED(cuGraphReleaseUserObject);
UNSIMULATED(cuGraphicsUnmapResources);
UNSIMULATED(cuGraphicsUnregisterResource);
UNSIMULATED(cuGreenCtxCreate);
UNSIMULATED(cuGreenCtxDestroy);
UNSIMULATED(cuGreenCtxStreamCreate);
UNSIMULATED(cuIpcOpenEventHandle);
UNSIMULATED(cuLinkDestroy);
UNSIMULATED(cuMemPoolImportFromShareableHandle);
UNSIMULATED(cuMemPoolImportPointer);
UNSIMULATED(cuMipmappedArrayCreate);
UNSIMULATED(cuMipmappedArrayDestroy);
UNSIMULATED(cuMipmappedArrayGetLevel);
UNSIMULATED(cuSurfObjectCreate);
UNSIMULATED(cuSurfObjectDestroy);
UNSIMULATED(cuTexObjectCreate);
UNSIMULATED(cuTexObjectDestroy);
