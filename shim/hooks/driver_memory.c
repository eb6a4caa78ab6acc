/* Hooks on calls for which the driver itself needs device memory, which the pager may be holding.
 */
#include "shim/cuda/unmanaged.h"

#define RETRIED(symbol, parameters, arguments)                 \
    CUresult symbol parameters {                               \
        return WITH_MEMORY_GIVEN_BACK(REAL(symbol) arguments); \
    }

RETRIED(cuKernelGetFunction, (CUfunction * function, CUkernel kernel), (function, kernel))
RETRIED(cuCtxSetLimit, (CUlimit limit, size_t value), (limit, value))
RETRIED(cuArrayCreate_v2, (CUarray * array, const CUDA_ARRAY_DESCRIPTOR *shape), (array, shape))
RETRIED(cuArray3DCreate_v2, (CUarray * array, const CUDA_ARRAY3D_DESCRIPTOR *shape), (array, shape))
