#include "shim/lookup/driver.h"
#include "core/checks.h"
#include "shim/lookup/links.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>

#define HOOK_NAME(symbol, name, version, per_thread) #symbol,
#define CALL_NAME(symbol) #symbol,

void *driver_functions[SYMBOLS];
bool driver_is_resolved;

static CUresult missing(void) {
    return CUDA_ERROR_NOT_SUPPORTED;
}

#if defined(__aarch64__)
#define OLDEST_GLIBC "GLIBC_2.17"
#else
#define OLDEST_GLIBC "GLIBC_2.2.5"
#endif

RUNS_EARLY dlsym_function *dlsym_real(void) {
    static dlsym_function *cached;
    dlsym_function *real = __atomic_load_n(&cached, __ATOMIC_RELAXED);
    if (real == NULL) {
        real = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.34");
        if (real == NULL) {
            real = dlvsym(RTLD_NEXT, "dlsym", OLDEST_GLIBC);
        }
        __atomic_store_n(&cached, real, __ATOMIC_RELAXED);
    }
    return real;
}

/* Returns a handle of the library if it is already loaded, or NULL. The handle is never closed, so
 * function pointers into the library stay valid. The driver's handle is cached, because hundreds of
 * its symbols are looked up, and tools that intercept dlopen make each call slow. */
static void *find_loaded(const char *library) {
    static void *driver;
    bool is_driver = strcmp(library, "libcuda.so.1") == 0;
    void *handle = is_driver ? __atomic_load_n(&driver, __ATOMIC_RELAXED) : NULL;
    handle = handle ?: dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
    if (is_driver && handle != NULL) {
        __atomic_store_n(&driver, handle, __ATOMIC_RELAXED);
    }
    return handle;
}

void *driver_find_next(const char *symbol, const char *library) {
    ASSERT_UNLOCKED();
    void *function = dlsym_real()(RTLD_NEXT, symbol);
    if (function == NULL) {
        void *handle = find_loaded(library);
        function = handle != NULL ? dlsym_real()(handle, symbol) : NULL;
        dlerror();
    }
    return function;
}

bool driver_is_in_library(const void *code, const char *prefix) {
    return strncmp(links_library_of(code).name, prefix, strlen(prefix)) == 0;
}

void *driver_resolve(enum symbol symbol) {
    static const char *const names[] = {HOOKS(HOOK_NAME) CALLS(CALL_NAME)};
    void *function = !lock_is_held ? driver_find_next(names[symbol], "libcuda.so.1") : NULL;
    if (function == NULL) {
        return missing;
    }
    __atomic_store_n(&driver_functions[symbol], function, __ATOMIC_RELAXED);
    return function;
}

void driver_resolve_all(void) {
    int saved_errno = errno;
    if (driver_function(SYMBOL_cuInit) != missing) {
        for (enum symbol symbol = 0; symbol < SYMBOLS; symbol++) {
            driver_function(symbol);
        }
        __atomic_store_n(&driver_is_resolved, true, __ATOMIC_RELEASE);
    }
    errno = saved_errno;
}

const char *driver_error_name(CUresult result) {
    const char *name = NULL;
    return REAL(cuGetErrorName)(result, &name) == CUDA_SUCCESS ? name : "an unknown error";
}

int driver_architecture(CUdevice device) {
    int major = 0;
    int minor = 0;
    REAL(cuDeviceGetAttribute)(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
    REAL(cuDeviceGetAttribute)(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
    return 10 * major + minor;
}
