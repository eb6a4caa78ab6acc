/* A preloaded library that stands in for a profiler. Like a CUPTI callback, it runs inside driver
 * calls and calls the driver again from there. It looks those functions up as the program does, so
 * the calls re-enter the shim. */
#include "tests/support/gpu.h"

#include <dlfcn.h>

#define EXPORTED __attribute__((visibility("default")))
#define FIRST(symbol) ((__typeof__(&(symbol)))dlsym(RTLD_DEFAULT, #symbol))
#define NEXT(symbol) ((__typeof__(&(symbol)))dlsym(RTLD_NEXT, #symbol))

static void call_back(bool waits) {
    static _Thread_local bool is_inside;
    if (is_inside) {
        return;
    }
    is_inside = true;
    size_t free_bytes = 0;
    size_t total_bytes = 0;
    CUdeviceptr records = 0;
    FIRST(cuInit)(0);
    FIRST(cuMemGetInfo_v2)(&free_bytes, &total_bytes);
    if (waits && FIRST(cuMemAlloc_v2)(&records, 4096) == CUDA_SUCCESS) {
        FIRST(cuMemsetD8_v2)(records, 0, 4096);
        FIRST(cuCtxSynchronize)();
        FIRST(cuMemFree_v2)(records);
    }
    is_inside = false;
}

#define WATCH(symbol, waits, parameters, arguments) \
    EXPORTED CUresult symbol parameters {           \
        call_back(waits);                           \
        return NEXT(symbol) arguments;              \
    }

WATCH(cuDriverGetVersion, false, (int *version), (version))
WATCH(cuDeviceGetUuid_v2, false, (CUuuid * uuid, CUdevice device), (uuid, device))
WATCH(cuEventRecord, false, (CUevent event, CUstream stream), (event, stream))
WATCH(cuMemUnmap, true, (CUdeviceptr address, size_t size_bytes), (address, size_bytes))
WATCH(cuLaunchKernel, true,
      (CUfunction function, unsigned x, unsigned y, unsigned z, unsigned threads_x,
       unsigned threads_y, unsigned threads_z, unsigned shared_bytes, CUstream stream,
       void **parameters, void **extra),
      (function, x, y, z, threads_x, threads_y, threads_z, shared_bytes, stream, parameters, extra))

/* This profiler is always on, so the CUPTI calls with which the doctor starts a profiler do
 * nothing. */
EXPORTED int cuptiSubscribe(void) {
    return 0;
}

EXPORTED int cuptiEnableDomain(void) __attribute__((alias("cuptiSubscribe")));
EXPORTED int cuptiActivityRegisterCallbacks(void) __attribute__((alias("cuptiSubscribe")));
EXPORTED int cuptiActivityEnable(void) __attribute__((alias("cuptiSubscribe")));
