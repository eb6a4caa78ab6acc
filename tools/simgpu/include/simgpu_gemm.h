/* The one kernel that the cuBLAS stand-in launches: D = alpha op(A) op(B) + beta C + bias. */
#ifndef SIMGPU_GEMM_H
#define SIMGPU_GEMM_H

#include <library_types.h>
#include <stdbool.h>
#include <stdint.h>

#define SIMGPU_GEMM_IMAGE "simgpu built-in module"
#define SIMGPU_GEMM_KERNEL "simgpu_gemm"

/* Addresses are complemented. Real kernels may keep theirs in tensor maps, where
 * a scan of the parameters finds nothing, so none may be found here either. */
struct simgpu_matrix {
    uint64_t hidden_address;
    int64_t row_stride; /* all strides in elements */
    int64_t column_stride;
    int64_t batch_stride;
    cudaDataType type;
};

struct simgpu_gemm {
    struct simgpu_matrix a, b, c, d, bias;
    uint64_t hidden_workspace;
    uint64_t shown_addresses[3]; /* of A, B and D, as other kernels have them; or 0 */
    uint64_t workspace_bytes;
    int64_t m, n, k, batches;
    double alpha, beta;
    bool relu;
};

#endif
