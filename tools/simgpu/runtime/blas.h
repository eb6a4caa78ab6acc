/* What the cuBLAS and cuBLASLt stand-ins share. */
#ifndef SIMGPU_BLAS_H
#define SIMGPU_BLAS_H

#include "runtime.h"
#include "simgpu_gemm.h"

#pragma GCC visibility push(default)
#include <cublasLt.h>
#include <cublas_api.h>
#pragma GCC visibility pop

/* A column-major operand, seen after `operation`. */
struct simgpu_matrix blas_matrix(const void *address, cudaDataType type,
                                 cublasOperation_t operation, int64_t leading,
                                 int64_t batch_stride);
/* Reads alpha and beta, which are host values of `scalar_type`, and launches. */
cublasStatus_t blas_launch(struct simgpu_gemm gemm, const void *alpha, const void *beta,
                           cudaDataType scalar_type, cudaStream_t stream);

#endif
