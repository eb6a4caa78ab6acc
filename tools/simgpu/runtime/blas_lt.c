/* A stand-in for cuBLASLt. Every descriptor is an array of values indexed by attribute, and the
 * heuristic offers a single algorithm. */
#include "blas.h"

#include <stdlib.h>
#include <string.h>

enum { ATTRIBUTES = 64 };

struct descriptor {
    uint64_t values[ATTRIBUTES];
};

static cublasStatus_t create(void *created, struct descriptor initial) {
    struct descriptor *descriptor = malloc(sizeof *descriptor);
    if (descriptor == NULL) {
        return CUBLAS_STATUS_ALLOC_FAILED;
    }
    *descriptor = initial;
    *(struct descriptor **)created = descriptor;
    return CUBLAS_STATUS_SUCCESS;
}

static uint64_t get(const void *descriptor, unsigned attribute) {
    return ((const struct descriptor *)descriptor)->values[attribute];
}

#define DESCRIPTOR_CALLS(kind, attribute_type)                                          \
    cublasStatus_t cublasLt##kind##Destroy(cublasLt##kind##_t descriptor) {             \
        free(descriptor);                                                               \
        return CUBLAS_STATUS_SUCCESS;                                                   \
    }                                                                                   \
    cublasStatus_t cublasLt##kind##SetAttribute(cublasLt##kind##_t descriptor,          \
                                                attribute_type name, const void *value, \
                                                size_t size_bytes) {                    \
        if ((unsigned)name >= ATTRIBUTES || size_bytes > sizeof(uint64_t)) {            \
            return CUBLAS_STATUS_INVALID_VALUE;                                         \
        }                                                                               \
        memcpy(&((struct descriptor *)descriptor)->values[name], value, size_bytes);    \
        return CUBLAS_STATUS_SUCCESS;                                                   \
    }                                                                                   \
    cublasStatus_t cublasLt##kind##GetAttribute(cublasLt##kind##_t descriptor,          \
                                                attribute_type name, void *value,       \
                                                size_t size_bytes, size_t *written) {   \
        if ((unsigned)name >= ATTRIBUTES || size_bytes > sizeof(uint64_t)) {            \
            return CUBLAS_STATUS_INVALID_VALUE;                                         \
        }                                                                               \
        memcpy(value, &((struct descriptor *)descriptor)->values[name], size_bytes);    \
        if (written != NULL) {                                                          \
            *written = size_bytes;                                                      \
        }                                                                               \
        return CUBLAS_STATUS_SUCCESS;                                                   \
    }

cublasStatus_t cublasLtCreate(cublasLtHandle_t *handle) {
    return runtime_use_context() == CUDA_SUCCESS ? create(handle, (struct descriptor){{0}})
                                                 : CUBLAS_STATUS_NOT_INITIALIZED;
}

cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) {
    free(handle);
    return CUBLAS_STATUS_SUCCESS;
}

DESCRIPTOR_CALLS(MatmulDesc, cublasLtMatmulDescAttributes_t)
DESCRIPTOR_CALLS(MatrixLayout, cublasLtMatrixLayoutAttribute_t)
DESCRIPTOR_CALLS(MatmulPreference, cublasLtMatmulPreferenceAttributes_t)

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t *created, cublasComputeType_t compute,
                                        cudaDataType_t scalar_type) {
    return create(created, (struct descriptor){
                               {[CUBLASLT_MATMUL_DESC_COMPUTE_TYPE] = compute,
                                [CUBLASLT_MATMUL_DESC_SCALE_TYPE] = scalar_type,
                                [CUBLASLT_MATMUL_DESC_EPILOGUE] = CUBLASLT_EPILOGUE_DEFAULT}});
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t *created, cudaDataType type,
                                          uint64_t rows, uint64_t columns, int64_t leading) {
    return create(created, (struct descriptor){{[CUBLASLT_MATRIX_LAYOUT_TYPE] = type,
                                                [CUBLASLT_MATRIX_LAYOUT_ROWS] = rows,
                                                [CUBLASLT_MATRIX_LAYOUT_COLS] = columns,
                                                [CUBLASLT_MATRIX_LAYOUT_LD] = (uint64_t)leading,
                                                [CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT] = 1}});
}

cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t *created) {
    return create(created, (struct descriptor){{0}});
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle, cublasLtMatmulDesc_t product,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preference, int wanted,
                                              cublasLtMatmulHeuristicResult_t results[],
                                              int *found) {
    if (!handle || !product || !a || !b || !c || !d || !preference || wanted < 1) {
        return CUBLAS_STATUS_INVALID_VALUE;
    }
    results[0] = (cublasLtMatmulHeuristicResult_t){.state = CUBLAS_STATUS_SUCCESS, .wavesCount = 1};
    *found = 1;
    return CUBLAS_STATUS_SUCCESS;
}

static struct simgpu_matrix matrix_of(const void *address, cublasLtMatrixLayout_t layout,
                                      bool transposed) {
    bool by_rows = get(layout, CUBLASLT_MATRIX_LAYOUT_ORDER) == CUBLASLT_ORDER_ROW;
    return blas_matrix(address, (cudaDataType)get(layout, CUBLASLT_MATRIX_LAYOUT_TYPE),
                       transposed != by_rows ? CUBLAS_OP_T : CUBLAS_OP_N,
                       (int64_t)get(layout, CUBLASLT_MATRIX_LAYOUT_LD),
                       (int64_t)get(layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET));
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t product,
                              const void *alpha, const void *a, cublasLtMatrixLayout_t a_layout,
                              const void *b, cublasLtMatrixLayout_t b_layout, const void *beta,
                              const void *c, cublasLtMatrixLayout_t c_layout, void *d,
                              cublasLtMatrixLayout_t d_layout,
                              const cublasLtMatmulAlgo_t *algorithm, void *workspace,
                              size_t workspace_bytes, cudaStream_t stream) {
    (void)handle;
    (void)algorithm;
    uint64_t epilogue = get(product, CUBLASLT_MATMUL_DESC_EPILOGUE);
    if (epilogue > CUBLASLT_EPILOGUE_RELU_BIAS ||
        get(product, CUBLASLT_MATMUL_DESC_POINTER_MODE) != 0) {
        return CUBLAS_STATUS_NOT_SUPPORTED;
    }
    bool transposes_a = get(product, CUBLASLT_MATMUL_DESC_TRANSA) != CUBLAS_OP_N;
    uint64_t bias =
        epilogue & CUBLASLT_EPILOGUE_BIAS ? get(product, CUBLASLT_MATMUL_DESC_BIAS_POINTER) : 0;
    struct simgpu_gemm gemm = {
        .a = matrix_of(a, a_layout, transposes_a),
        .b = matrix_of(b, b_layout, get(product, CUBLASLT_MATMUL_DESC_TRANSB) != CUBLAS_OP_N),
        .c = matrix_of(c, c_layout, false),
        .d = matrix_of(d, d_layout, false),
        .hidden_workspace = ~(uint64_t)workspace,
        .workspace_bytes = workspace_bytes,
        .m = (int64_t)get(d_layout, CUBLASLT_MATRIX_LAYOUT_ROWS),
        .n = (int64_t)get(d_layout, CUBLASLT_MATRIX_LAYOUT_COLS),
        .k = (int64_t)get(a_layout,
                          transposes_a ? CUBLASLT_MATRIX_LAYOUT_ROWS : CUBLASLT_MATRIX_LAYOUT_COLS),
        .batches = (int64_t)get(d_layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT),
        .relu = (epilogue & CUBLASLT_EPILOGUE_RELU) != 0,
    };
    gemm.bias = blas_matrix((const void *)bias, gemm.d.type, CUBLAS_OP_N, 0, 0);
    return blas_launch(gemm, alpha, beta,
                       (cudaDataType)get(product, CUBLASLT_MATMUL_DESC_SCALE_TYPE), stream);
}
