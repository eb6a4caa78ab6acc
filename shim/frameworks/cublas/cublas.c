#include "shim/frameworks/cublas/cublas.h"
#include "shim/profiler/profiler.h"
#include "shim/profiler/shapes.h"

#pragma GCC visibility push(default)
#include <cublas_api.h>
#pragma GCC visibility pop

#include <stdlib.h>
#include <string.h>
#include <utlist.h>

enum { GEMM_SIGNATURE = 0x6e00 };

/* The workspace that the program gave a cuBLAS handle. A record is kept until the process ends, and
 * is reused if a later handle has the same address. */
struct workspace {
    struct workspace *next;
    cublasHandle_t handle;
    void *address;
    size_t size_bytes;
};

static struct workspace *workspaces;
/* A workspace could not be recorded for lack of memory, so no matmul in this file is bounded. */
static bool lost_a_workspace;

static uint64_t element_bytes(cudaDataType type) {
    switch (type) {
    case CUDA_R_8I:
    case CUDA_R_8F_E4M3:
    case CUDA_R_8F_E5M2:
        return 1;
    case CUDA_R_16F:
    case CUDA_R_16BF:
        return 2;
    case CUDA_R_32F:
    case CUDA_R_32I:
        return 4;
    case CUDA_R_64F:
    case CUDA_C_32F:
        return 8;
    default:
        return 0;
    }
}

uint64_t cublas_matrix_bytes(struct matrix_shape shape) {
    if (shape.rows < 1 || shape.columns < 1 || shape.leading < 0 || shape.batches < 1 ||
        shape.batch_stride < 0) {
        return 0;
    }
    uint64_t elements = (uint64_t)(shape.batches - 1) * (uint64_t)shape.batch_stride +
                        (uint64_t)(shape.columns - 1) * (uint64_t)shape.leading +
                        (uint64_t)shape.rows;
    return elements * element_bytes((cudaDataType)shape.type);
}

/* The shape of a matmul inside another library call is not noted, because the hook on the outer
 * call has already seen that work. */
void cublas_count_product(const struct library_call *call, int weight_type,
                          struct matrix_shape output) {
    const struct operand *operands = call->operands;
    profiler_matmul_output(operands[GEMM_OUTPUT].size_bytes,
                           element_bytes((cudaDataType)output.type) >= 4);
    if (thread.call == NULL && operands[GEMM_WEIGHT].size_bytes > 0 &&
        operands[GEMM_OUTPUT].size_bytes > 0) {
        shapes_note_matmul(
            &(struct matmul){.weight = (uint64_t)operands[GEMM_WEIGHT].address,
                             .input = (uint64_t)operands[GEMM_INPUT].address,
                             .output = (uint64_t)operands[GEMM_OUTPUT].address,
                             .weight_bytes = operands[GEMM_WEIGHT].size_bytes,
                             .input_bytes = operands[GEMM_INPUT].size_bytes,
                             .output_bytes = operands[GEMM_OUTPUT].size_bytes,
                             .weight_elements = operands[GEMM_WEIGHT].size_bytes /
                                                MAX(element_bytes((cudaDataType)weight_type), 1),
                             .rows = (uint64_t)output.columns * (uint64_t)output.batches,
                             .columns = (uint64_t)output.rows});
    }
}

cublasStatus_t cublasSetWorkspace_v2(cublasHandle_t handle, void *address, size_t size_bytes) {
    ENTER_LIBRARY("libcublas");
    if (process_mode() != MODE_OFF) {
        process_lock();
        profiler_workspace(address);
        struct workspace *workspace = NULL;
        LL_SEARCH_SCALAR(workspaces, workspace, handle, handle);
        if (workspace == NULL && (workspace = malloc(sizeof *workspace)) != NULL) {
            LL_PREPEND(workspaces, workspace);
        }
        if (workspace != NULL) {
            *workspace = (struct workspace){workspace->next, handle, address, size_bytes};
        }
        lost_a_workspace |= workspace == NULL;
        process_unlock();
    }
    __typeof__(&cublasSetWorkspace_v2) real = REAL_BLAS(cublasSetWorkspace_v2);
    return real != NULL ? real(handle, address, size_bytes) : CUBLAS_STATUS_NOT_INITIALIZED;
}

struct matrix {
    const void *address;
    cudaDataType type;
    int leading;
    long long batch_stride;
};

struct product {
    cublasHandle_t handle;
    cublasOperation_t op_a, op_b;
    int m, n, k, batches;
    const void *alpha, *beta;
    struct matrix a, b, c;
};

/* Adds a matrix as an operand. `plain` is false if the matrix is stored transposed. */
static void add_matrix(struct library_call *call, struct matrix matrix, bool plain, int rows,
                       int columns, int batches, struct use use) {
    struct matrix_shape shape = {
        matrix.type, plain ? rows : columns, plain ? columns : rows, matrix.leading,
        batches,     matrix.batch_stride};
    library_call_add(call, matrix.address, cublas_matrix_bytes(shape), use);
}

static void describe(struct library_call *call, const struct product *product) {
    library_call_start(call, GEMM_SIGNATURE + 4 * product->op_a + product->op_b, SLOT_OF_OPERANDS);
    if (process_mode() == MODE_OFF) {
        return;
    }
    add_matrix(call, product->a, product->op_a == CUBLAS_OP_N, product->m, product->k,
               product->batches, USES_REPEATEDLY);
    add_matrix(call, product->b, product->op_b == CUBLAS_OP_N, product->k, product->n,
               product->batches, USES_REPEATEDLY);
    add_matrix(call, product->c, true, product->m, product->n, product->batches, USES);
    library_call_add(call, product->alpha, 0, MAY_TOUCH);
    library_call_add(call, product->beta, 0, MAY_TOUCH);
    process_lock();
    const struct workspace *workspace = NULL;
    LL_SEARCH_SCALAR(workspaces, workspace, handle, product->handle);
    if (workspace != NULL) {
        library_call_add(call, workspace->address, workspace->size_bytes, USES);
    }
    cublas_count_product(call, product->a.type,
                         (struct matrix_shape){.type = product->c.type,
                                               .rows = product->m,
                                               .columns = product->n,
                                               .batches = product->batches});
    call->bounded = !lost_a_workspace;
    process_unlock();
}

#define HEAD_PARAMETERS \
    cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k
#define HEAD handle, op_a, op_b, m, n, k
#define RETURN_PRODUCT(symbol, arguments, batches, ...)                          \
    ENTER_LIBRARY("libcublas");                                                  \
    struct library_call call;                                                    \
    describe(&call, &(struct product){HEAD, batches, alpha, beta, __VA_ARGS__}); \
    RETURN_WITHIN(&call, symbol, arguments)

cublasStatus_t cublasGemmEx(HEAD_PARAMETERS, const void *alpha, const void *a, cudaDataType a_type,
                            int lda, const void *b, cudaDataType b_type, int ldb, const void *beta,
                            void *c, cudaDataType c_type, int ldc, cublasComputeType_t compute,
                            cublasGemmAlgo_t algorithm) {
    RETURN_PRODUCT(
        cublasGemmEx,
        (HEAD, alpha, a, a_type, lda, b, b_type, ldb, beta, c, c_type, ldc, compute, algorithm), 1,
        {a, a_type, lda, 0}, {b, b_type, ldb, 0}, {c, c_type, ldc, 0});
}

cublasStatus_t cublasSgemmEx(HEAD_PARAMETERS, const float *alpha, const void *a,
                             cudaDataType a_type, int lda, const void *b, cudaDataType b_type,
                             int ldb, const float *beta, void *c, cudaDataType c_type, int ldc) {
    RETURN_PRODUCT(cublasSgemmEx,
                   (HEAD, alpha, a, a_type, lda, b, b_type, ldb, beta, c, c_type, ldc), 1,
                   {a, a_type, lda, 0}, {b, b_type, ldb, 0}, {c, c_type, ldc, 0});
}

cublasStatus_t cublasGemmStridedBatchedEx(HEAD_PARAMETERS, const void *alpha, const void *a,
                                          cudaDataType a_type, int lda, long long a_stride,
                                          const void *b, cudaDataType b_type, int ldb,
                                          long long b_stride, const void *beta, void *c,
                                          cudaDataType c_type, int ldc, long long c_stride,
                                          int batches, cublasComputeType_t compute,
                                          cublasGemmAlgo_t algorithm) {
    RETURN_PRODUCT(cublasGemmStridedBatchedEx,
                   (HEAD, alpha, a, a_type, lda, a_stride, b, b_type, ldb, b_stride, beta, c,
                    c_type, ldc, c_stride, batches, compute, algorithm),
                   batches, {a, a_type, lda, a_stride}, {b, b_type, ldb, b_stride},
                   {c, c_type, ldc, c_stride});
}

#define TYPED_HOOKS(letter, number, type)                                                         \
    cublasStatus_t cublas##letter##gemm_v2(HEAD_PARAMETERS, const number *alpha, const number *a, \
                                           int lda, const number *b, int ldb, const number *beta, \
                                           number *c, int ldc) {                                  \
        RETURN_PRODUCT(cublas##letter##gemm_v2, (HEAD, alpha, a, lda, b, ldb, beta, c, ldc), 1,   \
                       {a, type, lda, 0}, {b, type, ldb, 0}, {c, type, ldc, 0});                  \
    }                                                                                             \
    cublasStatus_t cublas##letter##gemmStridedBatched(                                            \
        HEAD_PARAMETERS, const number *alpha, const number *a, int lda, long long a_stride,       \
        const number *b, int ldb, long long b_stride, const number *beta, number *c, int ldc,     \
        long long c_stride, int batches) {                                                        \
        RETURN_PRODUCT(                                                                           \
            cublas##letter##gemmStridedBatched,                                                   \
            (HEAD, alpha, a, lda, a_stride, b, ldb, b_stride, beta, c, ldc, c_stride, batches),   \
            batches, {a, type, lda, a_stride}, {b, type, ldb, b_stride},                          \
            {c, type, ldc, c_stride});                                                            \
    }

TYPED_HOOKS(S, float, CUDA_R_32F)
TYPED_HOOKS(D, double, CUDA_R_64F)
