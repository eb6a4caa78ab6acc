/* The interface between the cuBLAS stand-in (runtime/blas.c) and the simulated driver. The stand-in
 * launches one built-in kernel for every matmul. The kernel's only parameter is a struct
 * simgpu_gemm, which describes D = alpha op(A) op(B) + beta C + bias. */
#ifndef SIMGPU_GEMM_H
#define SIMGPU_GEMM_H

#include <library_types.h>
#include <stdbool.h>
#include <stdint.h>

/* Passing this string to the driver as a module image loads simgpu's built-in kernels. */
#define SIMGPU_GEMM_IMAGE "simgpu built-in module"
#define SIMGPU_GEMM_KERNEL "simgpu_gemm"

/* One operand. `hidden_address` is the bitwise complement of the address. Real cuBLAS kernels may
 * keep their addresses in tensor maps, where a pager that scans the parameters cannot find them.
 * The complement hides the addresses from such a scan here too. */
struct simgpu_matrix {
    uint64_t hidden_address;
    int64_t row_stride; /* all strides in elements */
    int64_t column_stride;
    int64_t batch_stride;
    cudaDataType type;
};

struct simgpu_gemm {
    struct simgpu_matrix a, b, c, d, bias;
    uint64_t hidden_workspace; /* complemented, like hidden_address */
    /* With SIMGPU_BLAS_SHOWS=1, the plain addresses of A, B and D; otherwise 0. */
    uint64_t shown_addresses[3];
    uint64_t workspace_bytes;
    int64_t m, n, k, batches;
    double alpha, beta;
    bool relu;
};

#endif
