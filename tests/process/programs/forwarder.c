/* A preloaded library that intercepts a driver call and forwards it to the next definition
 * (RTLD_NEXT). */
#include "tests/support/gpu.h"

#include <dlfcn.h>

__attribute__((visibility("default"))) CUresult cuStreamSynchronize(CUstream stream) {
    __typeof__(&cuStreamSynchronize) next = dlsym(RTLD_NEXT, __func__);
    return next(stream);
}
