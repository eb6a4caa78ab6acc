/* Hooks on loading and unloading modules and libraries, and on looking up their kernels.
 *
 * The hooks record which code each handle stands for (shim/frameworks/kernels/modules.h), so that a
 * kernel's code can be analysed later. Loading code may also need device memory that the pager
 * holds, so a call that runs out of memory is retried after the pager has released some. */
#include "shim/cuda/memory/unmanaged.h"
#include "shim/frameworks/kernels/kernels.h"
#include "shim/frameworks/kernels/modules.h"

/* Makes the driver's call, with retries, and evaluates `note` if the call succeeds. */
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
                modules_found(*function, module));
}

#define LIBRARY_PARAMETERS                                                                      \
    CUjit_option *jit_options, void **jit_values, unsigned jit_count, CUlibraryOption *options, \
        void **values, unsigned count
#define LIBRARY_OPTIONS jit_options, jit_values, jit_count, options, values, count

static bool says_preserved(const CUlibraryOption *options, unsigned count) {
    bool is_preserved = false;
    for (unsigned i = 0; i < count; i++) {
        is_preserved |= options[i] == CU_LIBRARY_BINARY_IS_PRESERVED;
    }
    return is_preserved;
}

CUresult cuLibraryLoadData(CUlibrary *library, const void *image, LIBRARY_PARAMETERS) {
    return THEN(REAL(cuLibraryLoadData)(library, image, LIBRARY_OPTIONS),
                modules_loaded_library(*library, image, says_preserved(options, count)));
}

CUresult cuLibraryLoadFromFile(CUlibrary *library, const char *path, LIBRARY_PARAMETERS) {
    return THEN(REAL(cuLibraryLoadFromFile)(library, path, LIBRARY_OPTIONS),
                modules_loaded_file(*library, path));
}

CUresult cuLibraryGetKernel(CUkernel *kernel, CUlibrary library, const char *name) {
    return THEN(REAL(cuLibraryGetKernel)(kernel, library, name), modules_found(*kernel, library));
}

CUresult cuLibraryGetModule(CUmodule *module, CUlibrary library) {
    return THEN(REAL(cuLibraryGetModule)(module, library), modules_found(*module, library));
}

CUresult cuKernelGetFunction(CUfunction *function, CUkernel kernel) {
    return THEN(REAL(cuKernelGetFunction)(function, kernel), modules_found(*function, kernel));
}

/* Forgets a module or library that is about to be unloaded. All kernel records are dropped too,
 * because the driver may reuse the handles of the unloaded kernels. */
static void forget(const void *handle) {
    if (process_mode() != MODE_OFF) {
        process_lock();
        kernels_forget();
        modules_forget(handle);
        process_unlock();
    }
}

CUresult cuModuleUnload(CUmodule module) {
    forget(module);
    return REAL(cuModuleUnload)(module);
}

CUresult cuLibraryUnload(CUlibrary library) {
    forget(library);
    return REAL(cuLibraryUnload)(library);
}
