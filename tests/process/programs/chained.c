/* A preloaded library that wraps chdir. It finds the next definition through RTLD_NEXT, and prints
 * which library that definition is in. */
#include <dlfcn.h>
#include <stdio.h>
#include <unistd.h>

__attribute__((visibility("default"))) int chdir(const char *path) {
    int (*next)(const char *) = dlsym(RTLD_NEXT, "chdir");
    Dl_info info;
    dladdr(next, &info);
    fprintf(stderr, "chained to %s\n", info.dli_fname);
    return next(path);
}
