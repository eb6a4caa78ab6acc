/* Another preload, which finds what it wraps through RTLD_NEXT. */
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
