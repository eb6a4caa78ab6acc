/* The hook on cublasLtMatmul (see cublas.h). Besides the matrices in the call's arguments, the
 * matmul's descriptor names more operands: a bias, scales and auxiliary outputs. */
#include "shim/frameworks/cublas/cublas.h"
#include "shim/profiler/profiler.h"

#pragma GCC visibility push(default)
#include <cublasLt.h>
#pragma GCC visibility pop

enum { MATMUL_SIGNATURE = 0x6e80 };

#define READ_LAYOUT(name, value)                                                        \
    (get != NULL && get(layout, CUBLASLT_MATRIX_LAYOUT_##name, &(value), sizeof(value), \
                        &written) == CUBLAS_STATUS_SUCCESS)

static struct matrix_shape add_matrix(struct library_call *call, const void *address,
                                      cublasLtMatrixLayout_t layout, struct use use) {
    __typeof__(&cublasLtMatrixLayoutGetAttribute) get = REAL_BLAS(cublasLtMatrixLayoutGetAttribute);
    struct matrix_shape shape = {0};
    size_t written = 0;
    int32_t order = 0;
    int32_t batches = 0;
    uint32_t batch_mode = 0;
    bool known = layout != NULL && READ_LAYOUT(TYPE, shape.type) && READ_LAYOUT(ORDER, order) &&
                 READ_LAYOUT(ROWS, shape.rows) && READ_LAYOUT(COLS, shape.columns) &&
                 READ_LAYOUT(LD, shape.leading) && READ_LAYOUT(BATCH_COUNT, batches) &&
                 READ_LAYOUT(STRIDED_BATCH_OFFSET, shape.batch_stride);
    /* A batch that is given as an array of pointers is unbounded. Versions of cuBLASLt that lack
     * the BATCH_MODE attribute have only strided batches. */
    call->bounded &= address == NULL || (known && (!READ_LAYOUT(BATCH_MODE, batch_mode) ||
                                                   batch_mode == CUBLASLT_BATCH_MODE_STRIDED));
    shape.batches = batches;
    library_call_add(call, address,
                     known && order == CUBLASLT_ORDER_COL ? cublas_matrix_bytes(shape) : 0, use);
    return shape;
}

/* Adds the operands whose pointers are attributes of the matmul's descriptor. */
static void add_named_operands(struct library_call *call, cublasLtMatmulDesc_t product) {
    static const cublasLtMatmulDescAttributes_t attributes[] = {
        CUBLASLT_MATMUL_DESC_BIAS_POINTER,
        CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_POINTER,
        CUBLASLT_MATMUL_DESC_A_SCALE_POINTER,
        CUBLASLT_MATMUL_DESC_B_SCALE_POINTER,
        CUBLASLT_MATMUL_DESC_C_SCALE_POINTER,
        CUBLASLT_MATMUL_DESC_D_SCALE_POINTER,
        CUBLASLT_MATMUL_DESC_AMAX_D_POINTER,
        CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_SCALE_POINTER,
        CUBLASLT_MATMUL_DESC_EPILOGUE_AUX_AMAX_POINTER,
        CUBLASLT_MATMUL_DESC_D_OUT_SCALE_POINTER,
    };
    _Static_assert(COUNT(attributes) + 7 <= MOST_OPERANDS,
                   "a call must have room for these operands and its seven arguments");
    __typeof__(&cublasLtMatmulDescGetAttribute) get = REAL_BLAS(cublasLtMatmulDescGetAttribute);
    call->bounded &= get != NULL && product != NULL;
    for (size_t i = 0; get != NULL && product != NULL && i < COUNT(attributes); i++) {
        void *address = NULL;
        size_t written = 0;
        get(product, attributes[i], &address, sizeof address, &written);
        library_call_add(call, address, 0, USES);
    }
}

/* cuBLAS itself also calls this function, including for batches whose operands are arrays of
 * pointers, and no descriptor need show that they are. A call from cuBLAS is therefore bounded only
 * if it is inside a hooked outer call that is bounded. */
cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t product,
                              const void *alpha, const void *a, cublasLtMatrixLayout_t a_layout,
                              const void *b, cublasLtMatrixLayout_t b_layout, const void *beta,
                              const void *c, cublasLtMatrixLayout_t c_layout, void *d,
                              cublasLtMatrixLayout_t d_layout,
                              const cublasLtMatmulAlgo_t *algorithm, void *workspace,
                              size_t workspace_bytes, cudaStream_t stream) {
    ENTER_LIBRARY("libcublasLt");
    struct library_call call;
    library_call_start(&call, MATMUL_SIGNATURE, SLOT_OF_OPERANDS);
    if (process_mode() != MODE_OFF) {
        call.bounded = thread.call == NULL && !IS_CALLED_BY("libcublas");
        int weight_type = add_matrix(&call, a, a_layout, USES_REPEATEDLY).type;
        add_matrix(&call, b, b_layout, USES_REPEATEDLY);
        struct matrix_shape output = add_matrix(&call, d, d_layout, USES);
        add_matrix(&call, c != d ? c : NULL, c_layout, USES);
        library_call_add(&call, workspace, workspace_bytes, USES);
        library_call_add(&call, alpha, 0, MAY_TOUCH);
        library_call_add(&call, beta, 0, MAY_TOUCH);
        add_named_operands(&call, product);
        process_lock();
        profiler_workspace(workspace);
        cublas_count_product(&call, weight_type, output);
        process_unlock();
    }
    RETURN_WITHIN(&call, cublasLtMatmul,
                  (handle, product, alpha, a, a_layout, b, b_layout, beta, c, c_layout, d, d_layout,
                   algorithm, workspace, workspace_bytes, stream));
}
