/* Allocates an arena with cuMemCreate, as JAX does. The library is built under the file name of
 * JAX's plugin, by which the shim recognises JAX. */
#include "tests/support/gpu.h"

/* The volatile prevents a tail call, which would hide this library from the shim's check of its
 * caller. */
__attribute__((visibility("default"))) CUresult make_arena(size_t size_bytes) {
    CUmemGenericAllocationHandle handle = 0;
    volatile CUresult result = cuMemCreate(&handle, size_bytes, &DEVICE_FRAME, 0);
    return result;
}
