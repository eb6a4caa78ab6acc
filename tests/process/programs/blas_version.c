/* A fake cuBLAS for tests/scenarios/libraries.c. With VERSION defined, this file is built as that
 * major version of cuBLAS. Otherwise it is built as a client library that links to the fake.
 *
 * The fake cublasSgemm_v2 treats its handle as a kernel and `alpha` as that kernel's parameters,
 * and launches the kernel. It returns VERSION as its status, so the test can see which version
 * ran. */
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
