/* Helpers that the cuBLAS stand-in (blas.c) and the cuBLASLt stand-in (blas_lt.c) share, to
 * describe a matmul and launch it on the simulated driver. */
#ifndef SIMGPU_BLAS_H
#define SIMGPU_BLAS_H

#include "runtime.h"
#include "simgpu_gemm.h"

#pragma GCC visibility push(default)
#include <cublasLt.h>
#include <cublas_api.h>
#pragma GCC visibility pop

/* Describes op(X) for a column-major matrix X with the leading dimension `leading`. */
struct simgpu_matrix blas_matrix(const void *address, cudaDataType type,
                                 cublasOperation_t operation, int64_t leading,
                                 int64_t batch_stride);
/* Launches the matmul. `alpha` and `beta` point to host values of `scalar_type`. Returns
 * CUBLAS_STATUS_NOT_SUPPORTED for data types that are not simulated. */
cublasStatus_t blas_launch(struct simgpu_gemm gemm, const void *alpha, const void *beta,
                           cudaDataType scalar_type, cudaStream_t stream);

#endif
