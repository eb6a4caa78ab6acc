/* The interface between the cuDNN stand-in (runtime/dnn) and the simulated driver. The stand-in
 * uses the same built-in kernel for every operation, and may launch it several times in one call.
 * The kernel computes nothing: its only parameter, a struct simgpu_dnn, lists the FLOPs and the
 * memory that the driver must time and check. The kernel is in the built-in module that
 * SIMGPU_GEMM_IMAGE loads. */
#ifndef SIMGPU_DNN_H
#define SIMGPU_DNN_H

#include <stdint.h>

#define SIMGPU_DNN_KERNEL "simgpu_dnn"

enum { SIMGPU_DNN_OPERANDS = 24 };

/* A special operand size, which means "up to the end of the tensor that contains the address". It
 * is for operands whose real extent is known only from a table in device memory. */
enum { SIMGPU_REST_OF_TENSOR = 1 };

enum simgpu_access {
    SIMGPU_READS,
    SIMGPU_UPDATES,  /* the kernel may read and write any of the bytes */
    SIMGPU_REPLACES, /* the kernel writes all of the bytes, and reads none */
};

/* A range of memory that the kernel accesses. `hidden_address` is the bitwise complement of the
 * address, for the reason that simgpu_gemm.h gives. */
struct simgpu_operand {
    uint64_t hidden_address, size_bytes;
    enum simgpu_access access;
    /* How many times the bytes cross PCIe if they are on the host. With 0, the access is checked
     * but costs no time. */
    unsigned crossings;
};

struct simgpu_dnn {
    double flops;
    /* With SIMGPU_BLAS_SHOWS=1, the plain addresses of the first three operands; otherwise 0. */
    uint64_t shown_addresses[3];
    uint64_t count; /* of operands */
    struct simgpu_operand operands[SIMGPU_DNN_OPERANDS];
};

#endif
