/* A preload that takes a call over, and passes it to whatever comes next. */
#include "tests/support/gpu.h"

#include <dlfcn.h>

__attribute__((visibility("default"))) CUresult cuStreamSynchronize(CUstream stream) {
    __typeof__(&cuStreamSynchronize) next = dlsym(RTLD_NEXT, __func__);
    return next(stream);
}
