/* A preloaded library that intercepts a driver call and bypasses the shim. It finds the real
 * function with glibc's dlsym, and not with the shim's. */
#include "tests/support/gpu.h"

#include <dlfcn.h>

__attribute__((visibility("default"))) CUresult cuStreamSynchronize(CUstream stream) {
    void *(*find)(void *, const char *) = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.34");
    __typeof__(&cuStreamSynchronize) real = find(dlopen("libcuda.so.1", RTLD_NOW), __func__);
    return real(stream);
}
