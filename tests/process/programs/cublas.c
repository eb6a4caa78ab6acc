/* The implementation of cublas.h. */
#include "tests/process/programs/cublas.h"

#include <cublasLt.h>
#include <dlfcn.h>

#define FIND(symbol) ((__typeof__(&(symbol)))dlsym(RTLD_DEFAULT, #symbol))

bool multiply_by_lt(void *matrix) {
    cublasLtMatmulDesc_t product = NULL;
    cublasLtMatrixLayout_t layout = NULL;
    FIND(cublasLtMatmulDescCreate)(&product, CUBLAS_COMPUTE_32F, CUDA_R_32F);
    FIND(cublasLtMatrixLayoutCreate)(&layout, CUDA_R_32F, 4, 4, 4);
    cublasStatus_t status =
        FIND(cublasLtMatmul)(NULL, product, &(float){1}, matrix, layout, matrix, layout,
                             &(float){0}, matrix, layout, matrix, layout, NULL, NULL, 0, NULL);
    FIND(cublasLtMatrixLayoutDestroy)(layout);
    FIND(cublasLtMatmulDescDestroy)(product);
    return status == CUBLAS_STATUS_SUCCESS;
}
