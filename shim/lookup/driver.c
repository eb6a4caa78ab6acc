#include "shim/lookup/driver.h"
#include "shim/lookup/dlsym.h"

#include <dlfcn.h>
#include <string.h>

#define HOOK_NAME(symbol, name, version, per_thread) #symbol,
#define CALL_NAME(symbol) #symbol,

void *driver_functions[SYMBOLS];

static CUresult missing(void) {
    return CUDA_ERROR_NOT_SUPPORTED;
}

/* The handle is kept, so that the library stays loaded under the pointers taken from it. */
void *driver_find_next(const char *symbol, const char *library) {
    void *function = dlsym_real()(RTLD_NEXT, symbol);
    if (function == NULL) {
        void *handle = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
        function = handle != NULL ? dlsym_real()(handle, symbol) : NULL;
        dlerror();
    }
    return function;
}

bool driver_is_in_library(const void *code, const char *prefix) {
    Dl_info info;
    return dladdr(code, &info) != 0 &&
           strncmp(basename(info.dli_fname), prefix, strlen(prefix)) == 0;
}

void *driver_resolve(enum symbol symbol) {
    static const char *const names[] = {HOOKS(HOOK_NAME) CALLS(CALL_NAME)};
    void *function = driver_find_next(names[symbol], "libcuda.so.1");
    if (function == NULL) {
        return missing;
    }
    __atomic_store_n(&driver_functions[symbol], function, __ATOMIC_RELAXED);
    return function;
}
