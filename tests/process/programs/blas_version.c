/* Built as one major version of cuBLAS, with VERSION set, or else as a library that is linked to
 * it. The product launches the kernel that it is given as its handle, with `alpha` as the kernel's
 * arguments, and returns its version as its status. */
#pragma GCC visibility push(default)
#include <cublas_api.h>
#include <cuda.h>

#ifndef VERSION
int client_multiply(void *kernel, void *arguments, float *matrix) {
    volatile int status = cublasSgemm_v2(kernel, CUBLAS_OP_N, CUBLAS_OP_N, 1, 1, 1, arguments,
                                         matrix, 1, matrix, 1, NULL, matrix, 1);
    return status;
}
#else
#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTNEXTLINE(readability-non-const-parameter) */
cublasStatus_t cublasSgemm_v2(cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b,
                              int m, int n, int k, const float *alpha, const float *a, int lda,
                              const float *b, int ldb, const float *beta, float *c, int ldc) {
    CUresult result = cuLaunchKernel((CUfunction)handle, 1, 1, 1, 1, 1, 1, 0, NULL,
                                     (void *[]){(void *)alpha}, NULL);
    return result == CUDA_SUCCESS && ldc == 1 ? VERSION : CUBLAS_STATUS_SUCCESS;
}
#endif
