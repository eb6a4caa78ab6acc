/* The kernel that the cuDNN stand-in launches. It is only timed, and its one parameter says what
 * it reads and writes. It is in the same built-in module as the matmul. */
#ifndef SIMGPU_DNN_H
#define SIMGPU_DNN_H

#include <stdint.h>

#define SIMGPU_DNN_KERNEL "simgpu_dnn"

enum { SIMGPU_DNN_OPERANDS = 24 };

/* An operand of this size is taken to run to the end of the framework's tensor. It serves where
 * only a table in device memory says how far the kernel reads. */
enum { SIMGPU_REST_OF_TENSOR = 1 };

enum simgpu_access {
    SIMGPU_READS,
    SIMGPU_UPDATES,  /* it may read and write any of the bytes */
    SIMGPU_REPLACES, /* it writes all of the bytes, and reads none */
};

/* The address is complemented, for the reason that simgpu_gemm.h gives. */
struct simgpu_operand {
    uint64_t hidden_address, size_bytes;
    enum simgpu_access access;
    unsigned crossings; /* of PCIe, if the bytes are on the host; with 0 they are only checked */
};

struct simgpu_dnn {
    double flops;
    uint64_t shown_addresses[3]; /* of the first operands, as other kernels have them; or 0 */
    uint64_t count;
    struct simgpu_operand operands[SIMGPU_DNN_OPERANDS];
};

#endif
