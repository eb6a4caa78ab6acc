/* cuBLAS's plain and strided matmuls. */
#ifndef MEMSHIM_SHIM_FRAMEWORKS_CUBLAS_CUBLAS_H
#define MEMSHIM_SHIM_FRAMEWORKS_CUBLAS_CUBLAS_H

#include "shim/frameworks/calls/library_call.h"

#include <string.h>

/* A product's first three operands. In a row-major framework, A is the weight. */
enum { GEMM_WEIGHT, GEMM_INPUT, GEMM_OUTPUT };

struct matrix_shape {
    int type; /* a cudaDataType */
    int64_t rows, columns, leading, batches, batch_stride;
};

/* Of a column-major matrix; 0 for a type or shape that is not understood. */
uint64_t cublas_matrix_bytes(struct matrix_shape shape);

/* Tells the profile the product's types and shape. Needs the lock. */
void cublas_count_product(const struct library_call *call, int weight_type,
                          struct matrix_shape output);

#define REAL_BLAS(symbol) \
    REAL_IN(strncmp(#symbol, "cublasLt", 8) == 0 ? "libcublasLt" : "libcublas", symbol)

#define RETURN_WITHIN(call, symbol, arguments)      \
    __typeof__(&(symbol)) real = REAL_BLAS(symbol); \
    return real != NULL ? WITHIN(call, real arguments) : CUBLAS_STATUS_NOT_INITIALIZED

#endif
