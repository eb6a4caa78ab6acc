/* The runtime stand-in's driver lookup, initialisation, error reporting and device calls. */
#include "runtime.h"

#include <dlfcn.h>

enum { MAX_DEVICES = 8 };

static _Thread_local cudaError_t last_error;
static CUcontext primaries[MAX_DEVICES];

static CUresult not_supported(void) {
    return CUDA_ERROR_NOT_SUPPORTED;
}

void *runtime_driver_symbol(const char *name) {
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    return driver != NULL ? dlsym(driver, name) : NULL;
}

void *runtime_lookup(void **cache, const char *name, int version) {
    void *function = __atomic_load_n(cache, __ATOMIC_RELAXED);
    if (function == NULL) {
        __typeof__(&cuGetProcAddress_v2) get = runtime_driver_symbol("cuGetProcAddress_v2");
        if (get == NULL || get(name, &function, version, 0, NULL) != CUDA_SUCCESS ||
            function == NULL) {
            function = not_supported;
        }
        __atomic_store_n(cache, function, __ATOMIC_RELAXED);
    }
    return function;
}

CUresult runtime_init(void) {
    static CUresult result = CUDA_ERROR_NOT_INITIALIZED;
    if (__atomic_load_n(&result, __ATOMIC_RELAXED) != CUDA_SUCCESS) {
        __atomic_store_n(&result, DRIVER(cuInit)(0), __ATOMIC_RELAXED);
    }
    return __atomic_load_n(&result, __ATOMIC_RELAXED);
}

CUresult runtime_primary_context(int device, CUcontext *context) {
    if (device < 0 || device >= MAX_DEVICES) {
        return CUDA_ERROR_INVALID_DEVICE;
    }
    *context = __atomic_load_n(&primaries[device], __ATOMIC_ACQUIRE);
    CUresult result =
        *context != NULL ? CUDA_SUCCESS : DRIVER(cuDevicePrimaryCtxRetain)(context, device);
    __atomic_store_n(&primaries[device], *context, __ATOMIC_RELEASE);
    return result;
}

static CUresult set_device(int device) {
    CUcontext context = NULL;
    CUresult result = runtime_primary_context(device, &context);
    return result != CUDA_SUCCESS ? result : DRIVER(cuCtxSetCurrent)(context);
}

CUresult runtime_use_context(void) {
    CUcontext context = NULL;
    CUresult result = runtime_init();
    result = result != CUDA_SUCCESS ? result : DRIVER(cuCtxGetCurrent)(&context);
    return result != CUDA_SUCCESS || context != NULL ? result : set_device(0);
}

cudaError_t runtime_result(CUresult result) {
    if (result != CUDA_SUCCESS && result != CUDA_ERROR_NOT_READY) {
        last_error = (cudaError_t)result;
    }
    return (cudaError_t)result;
}

cudaError_t cudaPeekAtLastError(void) {
    return last_error;
}

cudaError_t cudaGetLastError(void) {
    cudaError_t error = last_error;
    last_error = cudaSuccess;
    return error;
}

const char *cudaGetErrorString(cudaError_t error) {
    const char *text = NULL;
    DRIVER(cuGetErrorString)((CUresult)error, &text);
    return text != NULL ? text : "unrecognized error code";
}

const char *cudaGetErrorName(cudaError_t error) {
    const char *name = NULL;
    DRIVER(cuGetErrorName)((CUresult)error, &name);
    return name != NULL ? name : "unrecognized error code";
}

cudaError_t cudaGetDriverEntryPointByVersion(const char *name, void **function, unsigned version,
                                             unsigned long long flags,
                                             enum cudaDriverEntryPointQueryResult *status) {
    return WITH_DRIVER(DRIVER_V2(cuGetProcAddress)(name, function, (int)version, flags,
                                                   (CUdriverProcAddressQueryResult *)status));
}

cudaError_t cudaDriverGetVersion(int *version) {
    return runtime_result(DRIVER(cuDriverGetVersion)(version));
}

cudaError_t cudaRuntimeGetVersion(int *version) {
    *version = CUDART_VERSION;
    return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int *count) {
    *count = 0;
    return WITH_DRIVER(DRIVER(cuDeviceGetCount)(count));
}

static CUresult get_device(int *device) {
    CUcontext context = NULL;
    CUresult result = DRIVER(cuCtxGetCurrent)(&context);
    *device = 0;
    return context == NULL ? result : DRIVER(cuCtxGetDevice)(device);
}

cudaError_t cudaGetDevice(int *device) {
    return WITH_DRIVER(get_device(device));
}

cudaError_t cudaSetDevice(int device) {
    return WITH_DRIVER(set_device(device));
}

cudaError_t cudaDeviceSynchronize(void) {
    return WITH_CONTEXT(DRIVER(cuCtxSynchronize)());
}

cudaError_t cudaDeviceGetAttribute(int *value, enum cudaDeviceAttr attribute, int device) {
    return WITH_DRIVER(DRIVER(cuDeviceGetAttribute)(value, (CUdevice_attribute)attribute, device));
}

cudaError_t cudaDeviceGetPCIBusId(char *text, int length, int device) {
    return WITH_DRIVER(DRIVER(cuDeviceGetPCIBusId)(text, length, device));
}

cudaError_t cudaDeviceGetStreamPriorityRange(int *least, int *greatest) {
    return WITH_CONTEXT(DRIVER(cuCtxGetStreamPriorityRange)(least, greatest));
}

cudaError_t cudaDeviceCanAccessPeer(int *can, int device, int peer) {
    return WITH_DRIVER(DRIVER(cuDeviceCanAccessPeer)(can, device, peer));
}

static CUresult enable_peer(int peer, unsigned flags) {
    CUcontext context = NULL;
    CUresult result = runtime_primary_context(peer, &context);
    return result != CUDA_SUCCESS ? result : DRIVER(cuCtxEnablePeerAccess)(context, flags);
}

cudaError_t cudaDeviceEnablePeerAccess(int peer, unsigned flags) {
    return WITH_CONTEXT(enable_peer(peer, flags));
}
