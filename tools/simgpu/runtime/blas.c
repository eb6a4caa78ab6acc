/* A stand-in for cuBLAS: handles, plain and strided-batched matmuls, and matrix-vector and dot
 * products. Each product is one launch of the driver's built-in kernel (see simgpu_gemm.h). */
#include "blas.h"

#include <pthread.h>
#include <stdlib.h>

struct cublasContext {
    cudaStream_t stream;
    void *workspace;
    size_t workspace_bytes;
    cublasMath_t math;
    cublasPointerMode_t pointer_mode;
};

static CUkernel gemm_kernel;
static __typeof__(&cuLaunchKernel) launch_kernel;

/* Looks up cuLaunchKernel with dlsym and not cuGetProcAddress, because the real library does so. */
static void load_kernel(void) {
    CUlibrary library = NULL;
    DRIVER(cuLibraryLoadData)(&library, SIMGPU_GEMM_IMAGE, NULL, NULL, 0, NULL, NULL, 0);
    DRIVER(cuLibraryGetKernel)(&gemm_kernel, library, SIMGPU_GEMM_KERNEL);
    launch_kernel = runtime_driver_symbol("cuLaunchKernel");
}

struct simgpu_matrix blas_matrix(const void *address, cudaDataType type,
                                 cublasOperation_t operation, int64_t leading,
                                 int64_t batch_stride) {
    bool plain = operation == CUBLAS_OP_N;
    return (struct simgpu_matrix){~(uint64_t)address, plain ? 1 : leading, plain ? leading : 1,
                                  batch_stride, type};
}

/* Shifting a half's exponent and fraction into a float's fields gives a value that is too small by
 * 2^112, where 112 is the difference between the exponent biases. This holds for subnormals too. */
static double half_to_double(uint16_t half) {
    enum { EXPONENT = 0x7c00, SIGN = 0x8000 };
    union {
        uint32_t bits;
        float value;
    } wide = {(uint32_t)(half & SIGN) << 16 | (uint32_t)(half & ~SIGN) << 13};
    wide.bits |= (half & EXPONENT) == EXPONENT ? 0x7f800000 : 0;
    return wide.value * 0x1p112;
}

static double read_scalar(const void *scalar, cudaDataType type) {
    return type == CUDA_R_64F   ? *(const double *)scalar
           : type == CUDA_R_32F ? *(const float *)scalar
                                : half_to_double(*(const uint16_t *)scalar);
}

cublasStatus_t blas_launch(struct simgpu_gemm gemm, const void *alpha, const void *beta,
                           cudaDataType scalar_type, cudaStream_t stream) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    cudaDataType type = gemm.a.type;
    bool is_all_half = scalar_type == CUDA_R_16F && type == CUDA_R_16F && gemm.d.type == CUDA_R_16F;
    if ((scalar_type != CUDA_R_32F && scalar_type != CUDA_R_64F && !is_all_half) ||
        (type != CUDA_R_64F && type != CUDA_R_32F && type != CUDA_R_16F && type != CUDA_R_16BF)) {
        return CUBLAS_STATUS_NOT_SUPPORTED;
    }
    if (runtime_use_context() != CUDA_SUCCESS) {
        return CUBLAS_STATUS_NOT_INITIALIZED;
    }
    pthread_once(&once, load_kernel);
    gemm.alpha = read_scalar(alpha, scalar_type);
    gemm.beta = read_scalar(beta, scalar_type);
    const char *shows = getenv("SIMGPU_BLAS_SHOWS");
    if (shows != NULL && shows[0] == '1') {
        gemm.shown_addresses[0] = ~gemm.a.hidden_address;
        gemm.shown_addresses[1] = ~gemm.b.hidden_address;
        gemm.shown_addresses[2] = ~gemm.d.hidden_address;
    }
    unsigned rows = (unsigned)(gemm.m / 128 + 1);
    unsigned columns = (unsigned)(gemm.n / 128 + 1);
    CUresult result = launch_kernel((CUfunction)gemm_kernel, rows, columns, 1, 256, 1, 1, 0, stream,
                                    (void *[]){&gemm}, NULL);
    return result == CUDA_SUCCESS ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_EXECUTION_FAILED;
}

cublasStatus_t cublasCreate_v2(cublasHandle_t *handle) {
    *handle = calloc(1, sizeof **handle);
    return *handle != NULL ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_ALLOC_FAILED;
}

cublasStatus_t cublasDestroy_v2(cublasHandle_t handle) {
    free(handle);
    return CUBLAS_STATUS_SUCCESS;
}

const char *cublasGetStatusString(cublasStatus_t status) {
    switch (status) {
    case CUBLAS_STATUS_SUCCESS:
        return "success";
    case CUBLAS_STATUS_NOT_INITIALIZED:
        return "the library was not initialized";
    case CUBLAS_STATUS_ALLOC_FAILED:
        return "an allocation failed";
    case CUBLAS_STATUS_INVALID_VALUE:
        return "an argument is invalid";
    case CUBLAS_STATUS_EXECUTION_FAILED:
        return "the kernel could not be launched";
    case CUBLAS_STATUS_NOT_SUPPORTED:
        return "simgpu does not simulate this call";
    default:
        return "unknown status";
    }
}

cublasStatus_t cublasSetWorkspace_v2(cublasHandle_t handle, void *workspace, size_t size_bytes) {
    handle->workspace = workspace;
    handle->workspace_bytes = size_bytes;
    return CUBLAS_STATUS_SUCCESS;
}

/* As in the real library, setting the stream forgets the workspace. */
cublasStatus_t cublasSetStream_v2(cublasHandle_t handle, cudaStream_t stream) {
    handle->stream = stream;
    handle->workspace = NULL;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode) {
    handle->math = mode;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGetMathMode(cublasHandle_t handle, cublasMath_t *mode) {
    *mode = handle->math;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasSetPointerMode_v2(cublasHandle_t handle, cublasPointerMode_t mode) {
    handle->pointer_mode = mode;
    return CUBLAS_STATUS_SUCCESS;
}

cublasStatus_t cublasGetPointerMode_v2(cublasHandle_t handle, cublasPointerMode_t *mode) {
    *mode = handle->pointer_mode;
    return CUBLAS_STATUS_SUCCESS;
}

static cublasStatus_t multiply(cublasHandle_t handle, struct simgpu_gemm gemm, const void *alpha,
                               const void *beta, cudaDataType scalar_type) {
    if (handle->pointer_mode != CUBLAS_POINTER_MODE_HOST) {
        return CUBLAS_STATUS_NOT_SUPPORTED;
    }
    gemm.d = gemm.c;
    gemm.bias.hidden_address = ~UINT64_C(0);
    gemm.hidden_workspace = ~(uint64_t)handle->workspace;
    gemm.workspace_bytes = handle->workspace_bytes;
    return blas_launch(gemm, alpha, beta, scalar_type, handle->stream);
}

static cudaDataType scalar_type_of(cublasComputeType_t compute) {
    return compute == CUBLAS_COMPUTE_64F   ? CUDA_R_64F
           : compute == CUBLAS_COMPUTE_16F ? CUDA_R_16F
                                           : CUDA_R_32F;
}

#define GEMM(a_type, a_stride, b_type, b_stride, c_type, c_stride, count)          \
    ((struct simgpu_gemm){.a = blas_matrix(a, a_type, op_a, lda, a_stride),        \
                          .b = blas_matrix(b, b_type, op_b, ldb, b_stride),        \
                          .c = blas_matrix(c, c_type, CUBLAS_OP_N, ldc, c_stride), \
                          .m = m,                                                  \
                          .n = n,                                                  \
                          .k = k,                                                  \
                          .batches = (count)})
#define GEMM_HEAD \
    cublasHandle_t handle, cublasOperation_t op_a, cublasOperation_t op_b, int m, int n, int k

cublasStatus_t cublasGemmEx(GEMM_HEAD, const void *alpha, const void *a, cudaDataType a_type,
                            int lda, const void *b, cudaDataType b_type, int ldb, const void *beta,
                            void *c, cudaDataType c_type, int ldc, cublasComputeType_t compute,
                            cublasGemmAlgo_t algorithm) {
    (void)algorithm;
    return multiply(handle, GEMM(a_type, 0, b_type, 0, c_type, 0, 1), alpha, beta,
                    scalar_type_of(compute));
}

cublasStatus_t cublasSgemmEx(GEMM_HEAD, const float *alpha, const void *a, cudaDataType a_type,
                             int lda, const void *b, cudaDataType b_type, int ldb,
                             const float *beta, void *c, cudaDataType c_type, int ldc) {
    return multiply(handle, GEMM(a_type, 0, b_type, 0, c_type, 0, 1), alpha, beta, CUDA_R_32F);
}

cublasStatus_t cublasGemmStridedBatchedEx(GEMM_HEAD, const void *alpha, const void *a,
                                          cudaDataType a_type, int lda, long long a_stride,
                                          const void *b, cudaDataType b_type, int ldb,
                                          long long b_stride, const void *beta, void *c,
                                          cudaDataType c_type, int ldc, long long c_stride,
                                          int batches, cublasComputeType_t compute,
                                          cublasGemmAlgo_t algorithm) {
    (void)algorithm;
    return multiply(handle, GEMM(a_type, a_stride, b_type, b_stride, c_type, c_stride, batches),
                    alpha, beta, scalar_type_of(compute));
}

#define TYPED_CALLS(letter, real, type)                                                          \
    cublasStatus_t cublas##letter##gemm_v2(GEMM_HEAD, const real *alpha, const real *a, int lda, \
                                           const real *b, int ldb, const real *beta, real *c,    \
                                           int ldc) {                                            \
        return multiply(handle, GEMM(type, 0, type, 0, type, 0, 1), alpha, beta, type);          \
    }                                                                                            \
    cublasStatus_t cublas##letter##gemmStridedBatched(                                           \
        GEMM_HEAD, const real *alpha, const real *a, int lda, long long a_stride, const real *b, \
        int ldb, long long b_stride, const real *beta, real *c, int ldc, long long c_stride,     \
        int batches) {                                                                           \
        return multiply(handle, GEMM(type, a_stride, type, b_stride, type, c_stride, batches),   \
                        alpha, beta, type);                                                      \
    }                                                                                            \
    cublasStatus_t cublas##letter##gemv_v2(cublasHandle_t handle, cublasOperation_t op, int m,   \
                                           int n, const real *alpha, const real *a, int lda,     \
                                           const real *x, int x_step, const real *beta, real *y, \
                                           int y_step) {                                         \
        struct simgpu_gemm gemm = {.a = blas_matrix(a, type, op, lda, 0),                        \
                                   .b = blas_matrix(x, type, CUBLAS_OP_T, x_step, 0),            \
                                   .c = blas_matrix(y, type, CUBLAS_OP_T, y_step, 0),            \
                                   .m = op == CUBLAS_OP_N ? m : n,                               \
                                   .n = 1,                                                       \
                                   .k = op == CUBLAS_OP_N ? n : m,                               \
                                   .batches = 1};                                                \
        return multiply(handle, gemm, alpha, beta, type);                                        \
    }

TYPED_CALLS(S, float, CUDA_R_32F)
TYPED_CALLS(D, double, CUDA_R_64F)

/* Supports only a result in device memory, which is all that PyTorch asks for. */
cublasStatus_t cublasDotEx(cublasHandle_t handle, int n, const void *x, cudaDataType x_type,
                           int x_step, const void *y, cudaDataType y_type, int y_step, void *result,
                           cudaDataType result_type, cudaDataType execution_type) {
    (void)execution_type;
    struct simgpu_gemm gemm = {.a = blas_matrix(x, x_type, CUBLAS_OP_N, x_step, 0),
                               .b = blas_matrix(y, y_type, CUBLAS_OP_T, y_step, 0),
                               .c = blas_matrix(result, result_type, CUBLAS_OP_N, 1, 0),
                               .m = 1,
                               .n = 1,
                               .k = n,
                               .batches = 1};
    struct cublasContext with_host_scalars = *handle;
    with_host_scalars.pointer_mode = CUBLAS_POINTER_MODE_HOST;
    return handle->pointer_mode == CUBLAS_POINTER_MODE_DEVICE
               ? multiply(&with_host_scalars, gemm, &(float){1}, &(float){0}, CUDA_R_32F)
               : CUBLAS_STATUS_NOT_SUPPORTED;
}

cublasStatus_t cublasSdot_v2(cublasHandle_t handle, int n, const float *x, int x_step,
                             const float *y, int y_step, float *result) {
    return cublasDotEx(handle, n, x, CUDA_R_32F, x_step, y, CUDA_R_32F, y_step, result, CUDA_R_32F,
                       CUDA_R_32F);
}

cublasStatus_t cublasDdot_v2(cublasHandle_t handle, int n, const double *x, int x_step,
                             const double *y, int y_step, double *result) {
    return cublasDotEx(handle, n, x, CUDA_R_64F, x_step, y, CUDA_R_64F, y_step, result, CUDA_R_64F,
                       CUDA_R_64F);
}
