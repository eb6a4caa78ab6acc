/* Hooks on calls for which the driver needs device memory or pinned memory that the pager may be
 * holding. If such a call runs out of memory, the pager releases some memory and the call is
 * retried. */
#include "shim/cuda/memory/unmanaged.h"

#define RETRIED(symbol, parameters, arguments)                 \
    CUresult symbol parameters {                               \
        return WITH_MEMORY_GIVEN_BACK(REAL(symbol) arguments); \
    }

RETRIED(cuCtxSetLimit, (CUlimit limit, size_t value), (limit, value))
RETRIED(cuArrayCreate_v2, (CUarray * array, const CUDA_ARRAY_DESCRIPTOR *shape), (array, shape))
RETRIED(cuArray3DCreate_v2, (CUarray * array, const CUDA_ARRAY3D_DESCRIPTOR *shape), (array, shape))

CUresult cuMemHostAlloc(void **address, size_t size_bytes, unsigned flags) {
    return WITH_HOST_MEMORY_YIELDED(REAL(cuMemHostAlloc)(address, size_bytes, flags));
}

CUresult cuMemAllocHost_v2(void **address, size_t size_bytes) {
    return WITH_HOST_MEMORY_YIELDED(REAL(cuMemAllocHost_v2)(address, size_bytes));
}

CUresult cuMemHostRegister_v2(void *address, size_t size_bytes, unsigned flags) {
    return WITH_HOST_MEMORY_YIELDED(REAL(cuMemHostRegister_v2)(address, size_bytes, flags));
}
