/* Loads cuBLAS at run time and runs a matmul, for the checks that need one. probe.h declares these
 * functions. */
#include "tools/doctor/probe.h"

#include <cublas_api.h>
#include <dlfcn.h>

static cublasHandle_t handle;

bool blas_start(void) {
    if (FIND(cublasCreate_v2) == NULL) {
        probe_load("libcublas");
    }
    __typeof__(&cublasCreate_v2) create = FIND(cublasCreate_v2);
    return create != NULL && create(&handle) == CUBLAS_STATUS_SUCCESS;
}

void blas_multiply(CUdeviceptr a, CUdeviceptr b, CUdeviceptr product, int side) {
    /* Cards before Ampere have no bf16. */
    cudaDataType type = probe_attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) >= 8
                            ? CUDA_R_16BF
                            : CUDA_R_16F;
    cublasStatus_t status =
        FIND(cublasGemmEx)(handle, CUBLAS_OP_T, CUBLAS_OP_N, side, side, side, &(float){1},
                           (void *)a, type, side, (void *)b, type, side, &(float){0},
                           (void *)product, type, side, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
    if (status != CUBLAS_STATUS_SUCCESS) {
        probe_end(PROBE_FAILED, "cublasGemmEx gave status %d", status);
    }
}
