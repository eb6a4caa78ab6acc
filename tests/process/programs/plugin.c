/* A plugin that calls the driver, for tests/scenarios/plugins.c. It is built twice. One build is
 * linked to the driver. The other has FINDS_DRIVER defined, and finds the driver with dlsym as a
 * statically linked CUDA runtime does. */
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

/* Fills the buffer whose address is in PLUGIN_FILLS. Using a constructor means that the program
 * makes no call between its dlopen and the plugin's driver calls. */
__attribute__((constructor)) static void fill_at_once(void) {
    const char *address = getenv("PLUGIN_FILLS");
    for (size_t at = 0; address != NULL && at < 16 * MIB; at += 2 * MIB) {
        plugin_fill(strtoull(address, NULL, 10) + at, 2 * MIB, 5, NULL);
    }
}
