/* The lists of the driver's entry points that memshim uses, as X macros. HOOKS lists those that
 * memshim intercepts, and CALLS lists those that it only calls. shim/hooks/harmless.inc lists the
 * entry points that need no hook.
 *
 * For each hook, X receives the exported symbol, the name and the CUDA version under which
 * cuGetProcAddress returns that symbol, and whether stream 0 means the per-thread default stream.
 * ONE declares one symbol. TWO also declares its per-thread variant, which ends in _ptsz or
 * _ptds. */
#ifndef MEMSHIM_SHIM_LOOKUP_SYMBOLS_H
#define MEMSHIM_SHIM_LOOKUP_SYMBOLS_H

/* clang-format off */
#define ONE(X, name, revision, version) X(name##revision, name, version, false)
#define TWO(X, name, revision, suffix, version) \
    X(name##revision, name, version, false) X(name##revision##suffix, name, version, true)

#define HOOKS(X) \
    ONE(X, cuInit, , 2000) \
    ONE(X, cuGetProcAddress, , 11030) \
    ONE(X, cuGetProcAddress, _v2, 12000) \
    /* Memory */ \
    ONE(X, cuMemAlloc, _v2, 3020) \
    ONE(X, cuMemAllocPitch, _v2, 3020) \
    ONE(X, cuMemAllocManaged, , 6000) \
    ONE(X, cuMemFree, _v2, 3020) \
    TWO(X, cuMemAllocAsync, , _ptsz, 11020) \
    TWO(X, cuMemAllocFromPoolAsync, , _ptsz, 11020) \
    TWO(X, cuMemFreeAsync, , _ptsz, 11020) \
    ONE(X, cuMemPoolCreate, , 11020) \
    ONE(X, cuMemPoolDestroy, , 11020) \
    ONE(X, cuMemPoolGetAttribute, , 11020) \
    ONE(X, cuMemPoolSetAttribute, , 11020) \
    ONE(X, cuMemPoolSetAccess, , 11020) \
    ONE(X, cuMemPoolTrimTo, , 11020) \
    ONE(X, cuMemCreate, , 10020) \
    ONE(X, cuMemRelease, , 10020) \
    ONE(X, cuMemAddressReserve, , 10020) \
    ONE(X, cuMemAddressFree, , 10020) \
    ONE(X, cuMemMap, , 10020) \
    ONE(X, cuMemUnmap, , 10020) \
    ONE(X, cuMemSetAccess, , 10020) \
    ONE(X, cuMemExportToShareableHandle, , 10020) \
    ONE(X, cuMemGetAllocationPropertiesFromHandle, , 10020) \
    /* Queries, and sharing */ \
    ONE(X, cuMemGetInfo, _v2, 3020) \
    ONE(X, cuDeviceTotalMem, _v2, 3020) \
    ONE(X, cuMemGetAddressRange, _v2, 3020) \
    ONE(X, cuPointerGetAttribute, , 4000) \
    ONE(X, cuPointerGetAttributes, , 7000) \
    ONE(X, cuPointerSetAttribute, , 6000) \
    ONE(X, cuMemRetainAllocationHandle, , 11000) \
    ONE(X, cuMemGetHandleForAddressRange, , 11070) \
    ONE(X, cuIpcGetMemHandle, , 4010) \
    ONE(X, cuIpcOpenMemHandle, , 4010) \
    ONE(X, cuIpcOpenMemHandle, _v2, 11000) \
    ONE(X, cuIpcCloseMemHandle, , 4010) \
    /* Launches */ \
    TWO(X, cuLaunchKernel, , _ptsz, 7000) \
    TWO(X, cuLaunchKernelEx, , _ptsz, 11060) \
    TWO(X, cuLaunchCooperativeKernel, , _ptsz, 9000) \
    ONE(X, cuModuleUnload, , 2000) \
    ONE(X, cuLibraryUnload, , 12000) \
    ONE(X, cuLibraryLoadData, , 12000) \
    ONE(X, cuLibraryLoadFromFile, , 12000) \
    ONE(X, cuLibraryGetKernel, , 12000) \
    ONE(X, cuLibraryGetModule, , 12000) \
    /* Copies and memsets */ \
    TWO(X, cuMemcpy, , _ptds, 7000) \
    TWO(X, cuMemcpyHtoD, _v2, _ptds, 7000) \
    TWO(X, cuMemcpyDtoH, _v2, _ptds, 7000) \
    TWO(X, cuMemcpyDtoD, _v2, _ptds, 7000) \
    TWO(X, cuMemcpyPeer, , _ptds, 7000) \
    TWO(X, cuMemcpy2D, _v2, _ptds, 7000) \
    TWO(X, cuMemcpy2DUnaligned, _v2, _ptds, 7000) \
    TWO(X, cuMemcpy3D, _v2, _ptds, 7000) \
    TWO(X, cuMemcpy3DPeer, , _ptds, 7000) \
    TWO(X, cuMemcpyDtoA, _v2, _ptds, 7000) \
    TWO(X, cuMemcpyAtoD, _v2, _ptds, 7000) \
    TWO(X, cuMemcpyAsync, , _ptsz, 7000) \
    TWO(X, cuMemcpyHtoDAsync, _v2, _ptsz, 7000) \
    TWO(X, cuMemcpyDtoHAsync, _v2, _ptsz, 7000) \
    TWO(X, cuMemcpyDtoDAsync, _v2, _ptsz, 7000) \
    TWO(X, cuMemcpyPeerAsync, , _ptsz, 7000) \
    TWO(X, cuMemcpy2DAsync, _v2, _ptsz, 7000) \
    TWO(X, cuMemcpy3DAsync, _v2, _ptsz, 7000) \
    TWO(X, cuMemcpy3DPeerAsync, , _ptsz, 7000) \
    TWO(X, cuMemcpyBatchAsync, , _ptsz, 12080) \
    TWO(X, cuMemcpyBatchAsync, _v2, _ptsz, 13000) \
    TWO(X, cuMemcpy3DBatchAsync, , _ptsz, 12080) \
    TWO(X, cuMemcpy3DBatchAsync, _v2, _ptsz, 13000) \
    TWO(X, cuMemsetD8, _v2, _ptds, 7000) \
    TWO(X, cuMemsetD16, _v2, _ptds, 7000) \
    TWO(X, cuMemsetD32, _v2, _ptds, 7000) \
    TWO(X, cuMemsetD2D8, _v2, _ptds, 7000) \
    TWO(X, cuMemsetD2D16, _v2, _ptds, 7000) \
    TWO(X, cuMemsetD2D32, _v2, _ptds, 7000) \
    TWO(X, cuMemsetD8Async, , _ptsz, 7000) \
    TWO(X, cuMemsetD16Async, , _ptsz, 7000) \
    TWO(X, cuMemsetD32Async, , _ptsz, 7000) \
    TWO(X, cuMemsetD2D8Async, , _ptsz, 7000) \
    TWO(X, cuMemsetD2D16Async, , _ptsz, 7000) \
    TWO(X, cuMemsetD2D32Async, , _ptsz, 7000) \
    /* Other work, which is unbounded; event waits only once an IPC event has been opened */ \
    TWO(X, cuLaunchHostFunc, , _ptsz, 10000) \
    TWO(X, cuStreamAddCallback, , _ptsz, 7000) \
    TWO(X, cuStreamWaitValue32, , _ptsz, 8000) \
    TWO(X, cuStreamWaitValue32, _v2, _ptsz, 11070) \
    TWO(X, cuStreamWaitValue64, , _ptsz, 9000) \
    TWO(X, cuStreamWaitValue64, _v2, _ptsz, 11070) \
    TWO(X, cuStreamWriteValue32, , _ptsz, 8000) \
    TWO(X, cuStreamWriteValue32, _v2, _ptsz, 11070) \
    TWO(X, cuStreamWriteValue64, , _ptsz, 9000) \
    TWO(X, cuStreamWriteValue64, _v2, _ptsz, 11070) \
    TWO(X, cuStreamBatchMemOp, , _ptsz, 8000) \
    TWO(X, cuStreamBatchMemOp, _v2, _ptsz, 11070) \
    TWO(X, cuMemBatchDecompressAsync, , _ptsz, 12080) \
    TWO(X, cuWaitExternalSemaphoresAsync, , _ptsz, 10000) \
    TWO(X, cuStreamWaitEvent, , _ptsz, 7000) \
    ONE(X, cuIpcOpenEventHandle, , 4010) \
    ONE(X, cuLaunch, , 2000) \
    ONE(X, cuLaunchGrid, , 2000) \
    ONE(X, cuLaunchGridAsync, , 2000) \
    ONE(X, cuLaunchCooperativeKernelMultiDevice, , 9000) \
    /* Waits */ \
    TWO(X, cuStreamSynchronize, , _ptsz, 7000) \
    TWO(X, cuStreamQuery, , _ptsz, 7000) \
    ONE(X, cuEventSynchronize, , 2000) \
    ONE(X, cuEventQuery, , 2000) \
    ONE(X, cuCtxSynchronize, , 2000) \
    ONE(X, cuCtxSynchronize, _v2, 13000) \
    /* Graphs */ \
    TWO(X, cuStreamBeginCapture, , _ptsz, 10000) \
    TWO(X, cuStreamBeginCapture, _v2, _ptsz, 10010) \
    TWO(X, cuStreamBeginCaptureToGraph, , _ptsz, 12030) \
    TWO(X, cuStreamEndCapture, , _ptsz, 10000) \
    TWO(X, cuGraphLaunch, , _ptsz, 10000) \
    ONE(X, cuGraphInstantiateWithFlags, , 11040) \
    TWO(X, cuGraphInstantiateWithParams, , _ptsz, 12000) \
    ONE(X, cuGraphExecUpdate, , 10020) \
    ONE(X, cuGraphExecUpdate, _v2, 12000) \
    ONE(X, cuGraphExecDestroy, , 10000) \
    ONE(X, cuGraphDestroy, , 10000) \
    ONE(X, cuGraphAddKernelNode, , 10000) \
    ONE(X, cuGraphAddKernelNode, _v2, 12000) \
    ONE(X, cuGraphAddMemcpyNode, , 10000) \
    ONE(X, cuGraphAddMemsetNode, , 10000) \
    ONE(X, cuGraphAddMemAllocNode, , 11040) \
    ONE(X, cuGraphAddMemFreeNode, , 11040) \
    ONE(X, cuGraphAddNode, , 12020) \
    ONE(X, cuGraphAddNode, _v2, 12030) \
    ONE(X, cuGraphKernelNodeSetParams, , 10000) \
    ONE(X, cuGraphKernelNodeSetParams, _v2, 12000) \
    ONE(X, cuGraphMemcpyNodeSetParams, , 10000) \
    ONE(X, cuGraphMemsetNodeSetParams, , 10000) \
    ONE(X, cuGraphNodeSetParams, , 12020) \
    ONE(X, cuGraphExecKernelNodeSetParams, , 10010) \
    ONE(X, cuGraphExecKernelNodeSetParams, _v2, 12000) \
    ONE(X, cuGraphExecMemcpyNodeSetParams, , 10020) \
    ONE(X, cuGraphExecMemsetNodeSetParams, , 10020) \
    ONE(X, cuGraphExecNodeSetParams, , 12020) \
    /* Calls for which the driver needs device memory */ \
    ONE(X, cuModuleLoad, , 2000) \
    ONE(X, cuModuleLoadData, , 2000) \
    ONE(X, cuModuleLoadDataEx, , 2010) \
    ONE(X, cuModuleLoadFatBinary, , 2000) \
    ONE(X, cuModuleGetFunction, , 2000) \
    ONE(X, cuKernelGetFunction, , 12000) \
    ONE(X, cuCtxSetLimit, , 3010) \
    ONE(X, cuArrayCreate, _v2, 3020) \
    ONE(X, cuArray3DCreate, _v2, 3020) \
    /* Calls that pin host memory for the program */ \
    ONE(X, cuMemHostAlloc, , 2020) \
    ONE(X, cuMemAllocHost, _v2, 3020) \
    ONE(X, cuMemHostRegister, _v2, 6050) \
    /* Streams and contexts */ \
    ONE(X, cuStreamDestroy, , 2000) \
    ONE(X, cuStreamDestroy, _v2, 4000) \
    ONE(X, cuCtxCreate, , 2000) \
    ONE(X, cuCtxCreate, _v2, 3020) \
    ONE(X, cuCtxCreate, _v3, 11040) \
    ONE(X, cuCtxCreate, _v4, 12050) \
    ONE(X, cuCtxDestroy, , 2000) \
    ONE(X, cuCtxDestroy, _v2, 4000) \
    ONE(X, cuDevicePrimaryCtxRetain, , 7000) \
    ONE(X, cuDevicePrimaryCtxRelease, , 7000) \
    ONE(X, cuDevicePrimaryCtxRelease, _v2, 11000) \
    ONE(X, cuDevicePrimaryCtxReset, , 7000) \
    ONE(X, cuDevicePrimaryCtxReset, _v2, 11000) \
    ONE(X, cuCtxEnablePeerAccess, , 4000)

#define CALLS(X) \
    X(cuCtxGetCurrent) X(cuCtxGetDevice) X(cuCtxPopCurrent_v2) \
    X(cuCtxPushCurrent_v2) X(cuCtxRecordEvent) X(cuDeviceGetAttribute) \
    X(cuDeviceGetDefaultMemPool) X(cuDeviceGetMemPool) X(cuDeviceGetName) X(cuDriverGetVersion) \
    X(cuEventCreate) X(cuEventDestroy_v2) X(cuEventElapsedTime) X(cuEventRecord) \
    X(cuFuncGetName) X(cuFuncGetParamInfo) \
    X(cuGetErrorName) X(cuKernelGetName) X(cuKernelGetParamInfo) \
    X(cuMemGetAllocationGranularity) X(cuMemImportFromShareableHandle) \
    X(cuStreamCreateWithPriority) X(cuStreamGetCtx) X(cuStreamIsCapturing) \
    X(cuDeviceGetCount) X(cuDeviceGetUuid_v2) X(cuGraphRetainUserObject) \
    X(cuStreamGetCaptureInfo_v2) X(cuUserObjectCreate) \
    X(cuDevicePrimaryCtxGetState) X(cuTensorMapEncodeTiled) X(cuThreadExchangeStreamCaptureMode)
/* clang-format on */

#endif
