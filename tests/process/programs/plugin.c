/* A plugin that calls the driver. It is built twice: linked to it, and with FINDS_DRIVER, to find
 * it as a static runtime does. */
#include "tests/support/gpu.h"

#include <dlfcn.h>
#include <stdlib.h>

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

/* The buffer is named in the environment, so that the program makes no call after its dlopen. */
__attribute__((constructor)) static void fill_at_once(void) {
    const char *address = getenv("PLUGIN_FILLS");
    for (size_t at = 0; address != NULL && at < 16 * MIB; at += 2 * MIB) {
        plugin_fill(strtoull(address, NULL, 10) + at, 2 * MIB, 5, NULL);
    }
}
