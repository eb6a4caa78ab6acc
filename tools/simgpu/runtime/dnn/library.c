/* cuDNN's version, handles and error texts. */
#include "dnn.h"

#include <dlfcn.h>
#include <library_types.h>
#include <pthread.h>

enum { OWN_VERSION = 92801 };

static size_t version = OWN_VERSION;

EXPORTED size_t cudnnGetVersion(void);

/* PyTorch refuses a cuDNN that is older than the one it was built with, and builds its graphs to
 * suit the version. The stand-in therefore reports the version of the real libcudnn.so.9 if that is
 * loaded. The library with that name may also be the stand-in itself, which must not ask itself. */
static void find_version(void) {
    void *library = dlopen("libcudnn.so.9", RTLD_LAZY | RTLD_NOLOAD);
    size_t (*ask)(void) = library != NULL ? dlsym(library, "cudnnGetVersion") : NULL;
    size_t found = ask != NULL && ask != cudnnGetVersion ? ask() : 0;
    version = found != 0 ? found : version;
    if (library != NULL) {
        dlclose(library);
    }
    dlerror();
}

EXPORTED size_t cudnnGetVersion(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_version);
    return version;
}

EXPORTED size_t cudnnGetCudartVersion(void) {
    int runtime_version = 0;
    cudaRuntimeGetVersion(&runtime_version);
    return (size_t)runtime_version;
}

EXPORTED int cudnnGetProperty(libraryPropertyType type, int *value) {
    DNN_REQUIRE(value != NULL && (unsigned)type <= PATCH_LEVEL);
    int whole = (int)cudnnGetVersion();
    *value = type == MAJOR_VERSION   ? whole / 10000
             : type == MINOR_VERSION ? whole / 100 % 100
                                     : whole % 100;
    return CUDNN_STATUS_SUCCESS;
}

EXPORTED const char *cudnnGetErrorString(int status) {
    switch (status) {
    case CUDNN_STATUS_SUCCESS:
        return "CUDNN_STATUS_SUCCESS";
    case CUDNN_STATUS_NOT_INITIALIZED:
        return "CUDNN_STATUS_NOT_INITIALIZED";
    case CUDNN_STATUS_BAD_PARAM:
        return "CUDNN_STATUS_BAD_PARAM";
    case CUDNN_STATUS_NOT_SUPPORTED:
        return "CUDNN_STATUS_NOT_SUPPORTED (by simgpu's stand-in for cuDNN)";
    case CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED:
        return "CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED";
    case CUDNN_STATUS_EXECUTION_FAILED:
        return "CUDNN_STATUS_EXECUTION_FAILED";
    default:
        return "CUDNN_UNKNOWN_STATUS";
    }
}

/* The stand-in keeps no text beyond the status. */
EXPORTED void cudnnGetLastErrorString(char *message, size_t size_bytes) {
    if (message != NULL && size_bytes > 0) {
        message[0] = '\0';
    }
}

EXPORTED int cudnnCreate(struct dnn_handle **handle) {
    DNN_REQUIRE(handle != NULL);
    if (runtime_use_context() != CUDA_SUCCESS) {
        return CUDNN_STATUS_NOT_INITIALIZED;
    }
    *handle = calloc(1, sizeof **handle);
    return *handle != NULL ? CUDNN_STATUS_SUCCESS
                           : CUDNN_STATUS_INTERNAL_ERROR_HOST_ALLOCATION_FAILED;
}

EXPORTED int cudnnDestroy(struct dnn_handle *handle) {
    free(handle);
    return CUDNN_STATUS_SUCCESS;
}

EXPORTED int cudnnSetStream(struct dnn_handle *handle, cudaStream_t stream) {
    DNN_REQUIRE(handle != NULL);
    handle->stream = stream;
    return CUDNN_STATUS_SUCCESS;
}

EXPORTED int cudnnGetStream(const struct dnn_handle *handle, cudaStream_t *stream) {
    DNN_REQUIRE(handle != NULL && stream != NULL);
    *stream = handle->stream;
    return CUDNN_STATUS_SUCCESS;
}
