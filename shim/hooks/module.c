/* Hooks on loading and unloading code, for which the driver may need memory that the pager holds.
 */
#include "shim/cuda/unmanaged.h"
#include "shim/frameworks/kernels.h"
#include "shim/frameworks/modules.h"

#define THEN(call, note)                                \
    ({                                                  \
        CUresult result = WITH_MEMORY_GIVEN_BACK(call); \
        if (result == CUDA_SUCCESS) {                   \
            (note);                                     \
        }                                               \
        result;                                         \
    })

CUresult cuModuleLoad(CUmodule *module, const char *path) {
    return THEN(REAL(cuModuleLoad)(module, path), modules_loaded_file(*module, path));
}

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
    return THEN(REAL(cuModuleLoadData)(module, image), modules_loaded(*module, image));
}

CUresult cuModuleLoadFatBinary(CUmodule *module, const void *image) {
    return THEN(REAL(cuModuleLoadFatBinary)(module, image), modules_loaded(*module, image));
}

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned count,
                            CUjit_option *options, void **values) {
    return THEN(REAL(cuModuleLoadDataEx)(module, image, count, options, values),
                modules_loaded(*module, image));
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
    return THEN(REAL(cuModuleGetFunction)(function, module, name),
                modules_found(module, *function));
}

/* The driver may give a later kernel the same handle. */
static void forget(CUmodule module) {
    if (process_mode() != MODE_OFF) {
        process_lock();
        kernels_forget();
        modules_forget(module);
        process_unlock();
    }
}

CUresult cuModuleUnload(CUmodule module) {
    forget(module);
    return REAL(cuModuleUnload)(module);
}

CUresult cuLibraryUnload(CUlibrary library) {
    forget(NULL);
    return REAL(cuLibraryUnload)(library);
}
