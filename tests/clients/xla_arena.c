/* Makes an arena as JAX does. It is built under the name of JAX's plugin. */
#include "tests/support/gpu.h"

/* The volatile keeps the call from being a jump, which would hide the caller. */
__attribute__((visibility("default"))) CUresult make_arena(size_t size_bytes) {
    CUmemGenericAllocationHandle handle = 0;
    volatile CUresult result = cuMemCreate(&handle, size_bytes, &DEVICE_FRAME, 0);
    return result;
}
