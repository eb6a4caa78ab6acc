/* Linked straight to an entry point that no header of ours declares. */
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
