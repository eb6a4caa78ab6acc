/* cuGetProcAddress, which maps a function's base name and a CUDA version to the symbol with the
 * matching ABI, such as cuMemAlloc_v2. */
#include "sim.h"

#include <dlfcn.h>
#include <stdio.h>

/* Each row gives the symbol suffix that a name has from one CUDA version on. A name with no row has
 * a single ABI and no suffix. If a name's oldest ABI is not simulated, a lookup at that ABI's
 * versions finds nothing. */
static const struct revision {
    const char *name;
    int version;
    const char *suffix;
} revisions[] = {
    {"cuArray3DCreate", 3020, "_v2"},
    {"cuCtxCreate", 3020, "_v2"},
    {"cuCtxCreate", 11040, "_v3"},
    {"cuCtxCreate", 12050, "_v4"},
    {"cuCtxDestroy", 4000, "_v2"},
    {"cuCtxPopCurrent", 4000, "_v2"},
    {"cuCtxPushCurrent", 4000, "_v2"},
    {"cuCtxRecordEvent", 12050, ""},
    {"cuCtxSynchronize", 2000, ""},
    {"cuCtxSynchronize", 13000, "_v2"},
    {"cuCtxGetDevice", 2000, ""},
    {"cuCtxGetDevice", 13000, "_v2"},
    {"cuDeviceGetUuid", 11040, "_v2"},
    {"cuDevicePrimaryCtxRelease", 11000, "_v2"},
    {"cuDevicePrimaryCtxReset", 11000, "_v2"},
    {"cuDeviceTotalMem", 3020, "_v2"},
    {"cuEventDestroy", 4000, "_v2"},
    {"cuEventElapsedTime", 2000, ""},
    {"cuEventElapsedTime", 12080, "_v2"},
    {"cuFuncGetName", 12030, ""},
    {"cuFuncGetParamInfo", 12040, ""},
    {"cuGetProcAddress", 11030, ""},
    {"cuGetProcAddress", 12000, "_v2"},
    {"cuGraphAddKernelNode", 12000, "_v2"},
    {"cuGraphAddNode", 12020, ""},
    {"cuGraphAddNode", 12030, "_v2"},
    {"cuGraphExecKernelNodeSetParams", 12000, "_v2"},
    {"cuGraphExecNodeSetParams", 12020, ""},
    {"cuGraphExecUpdate", 12000, "_v2"},
    {"cuGraphNodeSetParams", 12020, ""},
    {"cuIpcOpenMemHandle", 11000, "_v2"},
    {"cuKernelGetName", 12030, ""},
    {"cuKernelGetParamInfo", 12040, ""},
    {"cuMemAlloc", 3020, "_v2"},
    {"cuMemAllocHost", 3020, "_v2"},
    {"cuMemAllocPitch", 3020, "_v2"},
    {"cuMemFree", 3020, "_v2"},
    {"cuMemGetAddressRange", 3020, "_v2"},
    {"cuMemGetInfo", 3020, "_v2"},
    {"cuMemHostGetDevicePointer", 3020, "_v2"},
    {"cuMemHostRegister", 6050, "_v2"},
    {"cuMemcpy2D", 3020, "_v2"},
    {"cuMemcpy2DAsync", 3020, "_v2"},
    {"cuMemcpy2DUnaligned", 3020, "_v2"},
    {"cuMemcpy3D", 3020, "_v2"},
    {"cuMemcpy3DAsync", 3020, "_v2"},
    {"cuMemcpyBatchAsync", 12080, ""},
    {"cuMemcpyBatchAsync", 13000, "_v2"},
    {"cuMemcpyDtoD", 3020, "_v2"},
    {"cuMemcpyDtoDAsync", 3020, "_v2"},
    {"cuMemcpyDtoH", 3020, "_v2"},
    {"cuMemcpyDtoHAsync", 3020, "_v2"},
    {"cuMemcpyHtoD", 3020, "_v2"},
    {"cuMemcpyHtoDAsync", 3020, "_v2"},
    {"cuMemsetD16", 3020, "_v2"},
    {"cuMemsetD2D16", 3020, "_v2"},
    {"cuMemsetD2D32", 3020, "_v2"},
    {"cuMemsetD2D8", 3020, "_v2"},
    {"cuMemsetD32", 3020, "_v2"},
    {"cuMemsetD8", 3020, "_v2"},
    {"cuStreamBeginCapture", 10010, "_v2"},
    {"cuStreamBeginCaptureToGraph", 12030, ""},
    {"cuStreamDestroy", 4000, "_v2"},
    {"cuStreamGetCaptureInfo", 11030, "_v2"},
    {"cuStreamGetCaptureInfo", 12030, "_v3"},
    {"cuStreamGetCtx", 9020, ""},
    {"cuStreamGetCtx", 12050, "_v2"},
    {"cuStreamWaitValue32", 11070, "_v2"},
    {"cuStreamWriteValue32", 11070, "_v2"},
    {"cuStreamFutureFill", 13990, ""},
};

/* Returns the name's suffix at `version`, or NULL if the name was introduced later. */
static const char *suffix_at(const char *name, int version) {
    const char *suffix = "";
    bool listed = false;
    for (size_t i = 0; i < COUNT(revisions); i++) {
        if (strcmp(revisions[i].name, name) == 0) {
            suffix = revisions[i].version <= version ? revisions[i].suffix : listed ? suffix : NULL;
            listed = true;
        }
    }
    return suffix;
}

/* Returns simgpu's own definition of a symbol, or NULL. Every export has the symbol version SIMGPU,
 * so dlvsym never finds a preloaded library's definition. */
static void *own_symbol(const char *name, const char *suffix, const char *stream_suffix) {
    static void *self;
    if (self == NULL) {
        Dl_info info;
        dladdr(&self, &info);
        self = dlopen(info.dli_fname, RTLD_NOW | RTLD_NOLOAD);
    }
    char symbol[128];
    snprintf(symbol, sizeof symbol, "%s%s%s", name, suffix, stream_suffix);
    return strncmp(symbol, "cu", 2) == 0 ? dlvsym(self, symbol, "SIMGPU") : NULL;
}

CUresult cuGetProcAddress_v2(const char *name, void **function, int version, cuuint64_t flags,
                             CUdriverProcAddressQueryResult *status) {
    SIM_ENTER(NEEDS_NOTHING);
    REQUIRE(name != NULL && function != NULL, CUDA_ERROR_INVALID_VALUE);
    REQUIRE(version <= sim.config.driver_version, CUDA_ERROR_INVALID_VALUE);
    REQUIRE(flags <= CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM, CUDA_ERROR_INVALID_VALUE);
    const char *suffix = suffix_at(name, version);
    void *found = NULL;
    if (suffix != NULL && flags == CU_GET_PROC_ADDRESS_PER_THREAD_DEFAULT_STREAM) {
        found = own_symbol(name, suffix, "_ptsz");
        found = found != NULL ? found : own_symbol(name, suffix, "_ptds");
    }
    if (suffix != NULL && found == NULL) {
        found = own_symbol(name, suffix, "");
    }
    *function = found;
    if (status != NULL) {
        *status = found != NULL    ? CU_GET_PROC_ADDRESS_SUCCESS
                  : suffix == NULL ? CU_GET_PROC_ADDRESS_VERSION_NOT_SUFFICIENT
                                   : CU_GET_PROC_ADDRESS_SYMBOL_NOT_FOUND;
    }
    return CUDA_SUCCESS;
}

CUresult cuGetProcAddress(const char *name, void **function, int version, cuuint64_t flags) {
    TRY(cuGetProcAddress_v2(name, function, version, flags, NULL));
    return *function != NULL ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

/* simgpu does not imitate the driver's private function tables. NVIDIA's own runtime needs them,
 * and so cannot run on simgpu. */
CUresult cuGetExportTable(const void **table, const CUuuid *id) {
    (void)id;
    *table = NULL;
    return CUDA_ERROR_NOT_SUPPORTED;
}
