/* A preloaded library that saves the PTX of each loaded module in the current folder, in a file
 * that is named after the text's hash. */
#include "tests/support/gpu.h"

#include <dlfcn.h>
#include <stdio.h>

__attribute__((visibility("default"))) CUresult cuModuleLoadData(CUmodule *module,
                                                                 const void *image) {
    uint64_t hash = 0;
    for (const char *at = image; *at != '\0'; at++) {
        hash = hash_mix(hash, (unsigned char)*at);
    }
    char name[32];
    snprintf(name, sizeof name, "%jx.ptx", (uintmax_t)hash);
    FILE *file = fopen(name, "w");
    if (file != NULL) {
        fputs(image, file);
        fclose(file);
    }
    return ((__typeof__(&cuModuleLoadData))dlsym(RTLD_NEXT, "cuModuleLoadData"))(module, image);
}
