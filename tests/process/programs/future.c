/* A program that links directly to a driver function that memshim does not know, as a program for a
 * future CUDA version might. */
#include "tests/support/gpu.h"

CUresult cuStreamFutureFill(CUdeviceptr address, uint32_t value, CUstream stream);

int main(void) {
    gpu_start("");
    CUdeviceptr buffer = gpu_filled(2 * MIB, 1);
    OK(cuStreamFutureFill(buffer, 7, gpu_stream()));
    gpu_filled(16 * MIB, 0);
    OK(cuCtxSynchronize());
    return !gpu_holds(buffer, 4, 7);
}
