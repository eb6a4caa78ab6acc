/* A plugin that calls the driver. It is built twice: linked to it, and with FINDS_DRIVER, to find
 * it as a static runtime does. */
#include "tests/support/gpu.h"

#include <dlfcn.h>

__attribute__((visibility("default"))) CUresult plugin_fill(CUdeviceptr address, size_t size_bytes,
                                                            uint32_t word, void *handle) {
#ifdef FINDS_DRIVER
    __typeof__(&cuMemsetD32_v2) fill =
        dlsym(handle ?: dlopen("libcuda.so.1", RTLD_NOW), "cuMemsetD32_v2");
    return fill(address, word, size_bytes / 4);
#else
    (void)handle;
    return cuMemsetD32_v2(address, word, size_bytes / 4);
#endif
}
