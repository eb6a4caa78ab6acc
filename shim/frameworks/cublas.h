/* cuBLAS's plain and strided products. Their kernels may hide addresses in tensor maps, so the
 * footprint of every launch inside such a call comes from the call's arguments. */
#ifndef MEMSHIM_SHIM_FRAMEWORKS_CUBLAS_H
#define MEMSHIM_SHIM_FRAMEWORKS_CUBLAS_H

#include "shim/cuda/thread.h"

enum { GEMM_OUTPUT = 2, GEMM_OPERANDS = 17 };

struct operand {
    const void *address;
    uint64_t size_bytes; /* 0 if not known; it is then the whole tensor */
    struct use use;
};

struct gemm_call {
    uint32_t signature;
    bool bounded;
    size_t count;
    struct operand operands[GEMM_OPERANDS];
};

void cublas_add_footprint(const struct gemm_call *call, struct footprint *footprint);

/* For the hooks. */
static inline void cublas_add(struct gemm_call *call, const void *address, uint64_t size_bytes,
                              struct use use) {
    call->operands[call->count++] = (struct operand){address, size_bytes, use};
}

struct matrix_shape {
    int type; /* a cudaDataType */
    int64_t rows, columns, leading, batches, batch_stride;
};

/* Of a column-major matrix; 0 for a type or shape that is not understood. */
uint64_t cublas_matrix_bytes(struct matrix_shape shape);

/* Tells the profile how wide the output's `type` is. Needs the lock. */
void cublas_count_output(const struct gemm_call *call, int type);

/* Whether the code is cuBLAS's own. Call it without the lock. */
bool cublas_holds_code(const void *code);

/* The real function, from whichever cuBLAS or cuBLASLt the process has loaded. May be NULL. */
void *cublas_real(void **cache, const char *symbol);

#define REAL_BLAS(symbol)                                     \
    ({                                                        \
        static void *cached;                                  \
        (__typeof__(&(symbol)))cublas_real(&cached, #symbol); \
    })

/* Returns `symbol arguments`, with launches inside it belonging to `call`. cuBLAS may call
 * cuBLASLt in turn, and then the outer call stands. */
#define RETURN_WITHIN(call, symbol, arguments)                                             \
    __typeof__(&(symbol)) real = REAL_BLAS(symbol);                                        \
    const struct gemm_call *outer = thread.gemm;                                           \
    thread.gemm = outer != NULL ? outer : (call);                                          \
    cublasStatus_t status = real != NULL ? real arguments : CUBLAS_STATUS_NOT_INITIALIZED; \
    thread.gemm = outer;                                                                   \
    return status

#endif
