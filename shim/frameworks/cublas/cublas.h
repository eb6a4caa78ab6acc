/* What the hooks on cuBLAS's plain and strided matmuls (cublas.c) and on cublasLtMatmul (lt.c)
 * share.
 *
 * Each hook computes the sizes of the matrices from the call's arguments, and describes the call as
 * a struct library_call. The launches inside the call then have a known footprint, so other pages
 * can move while they run. The hooks also pass each matmul's shape to the profile. */
#ifndef MEMSHIM_SHIM_FRAMEWORKS_CUBLAS_CUBLAS_H
#define MEMSHIM_SHIM_FRAMEWORKS_CUBLAS_CUBLAS_H

#include "shim/frameworks/calls/library_call.h"

#include <string.h>

/* The positions of a matmul's A, B and output among the call's operands. In a row-major framework
 * such as PyTorch, A is the weight. */
enum { GEMM_WEIGHT, GEMM_INPUT, GEMM_OUTPUT };

struct matrix_shape {
    int type; /* a cudaDataType */
    /* `leading` and `batch_stride` are in elements. */
    int64_t rows, columns, leading, batches, batch_stride;
};

/* Returns the bytes that a batch of column-major matrices spans, or 0 if the type or the shape is
 * not understood. */
uint64_t cublas_matrix_bytes(struct matrix_shape shape);

/* Passes the matmul's types and shape to the profile. Needs the lock. */
void cublas_count_product(const struct library_call *call, int weight_type,
                          struct matrix_shape output);

#define REAL_BLAS(symbol) \
    REAL_IN(strncmp(#symbol, "cublasLt", 8) == 0 ? "libcublasLt" : "libcublas", symbol)

/* Ends a hook: calls the real `symbol`, attributes its launches to `call`, and returns its
 * status. */
#define RETURN_WITHIN(call, symbol, arguments)      \
    __typeof__(&(symbol)) real = REAL_BLAS(symbol); \
    return real != NULL ? WITHIN(call, real arguments) : CUBLAS_STATUS_NOT_INITIALIZED

#endif
