/* What is known of each kernel: its name, its parameters, and whether it is vetted. Every
 * function needs the lock. */
#ifndef MEMSHIM_SHIM_FRAMEWORKS_KERNELS_KERNELS_H
#define MEMSHIM_SHIM_FRAMEWORKS_KERNELS_KERNELS_H

#include "shim/frameworks/kernels/batch.h"
#include "shim/frameworks/kernels/structs.h"
#include "shim/frameworks/kernels/tables.h"
#include "shim/process/hash.h"
#include "shim/process/process.h"

struct kernel_call {
    CUfunction function;
    unsigned grid_x, grid_y, grid_z;
    void **parameters;
    void **extra;
};

struct parameter {
    size_t offset, size_bytes;
};

struct kernel {
    CUfunction handle;
    const char *name;
    uint32_t signature;
    bool has_layout;
    bool vetted;
    bool awaits_judgement;             /* of its code, until which it is not vetted */
    const struct pending_proof *proof; /* of its machine code, once that has been asked for */
    char *reason;                      /* why its code did not pass, or NULL */
    uint32_t index_bytes;              /* how far outside the tensors that it names it may reach */
    bool is_from_pytorch;              /* PyTorch's own, or one of the CUB kernels that it uses */
    bool counts_elements; /* its first parameter is the length of each tensor that it names */
    bool reads_upload;    /* it is one of the kernels of uploads.h */
    enum batch_axis batch_axis;
    enum operands operands;
    struct table table;
    size_t parameter_count;
    struct parameter *parameters;
    UT_hash_handle hh;
};

/* A record is good only until the lock is next given up, since any thread may unload a module. */
const struct kernel *kernels_known(CUfunction function);
/* Asks the driver. Never NULL. */
const struct kernel *kernels_learn_unlocking(CUfunction function);
/* Reads the kernel's PTX, or asks for a proof of its machine code, or looks whether that is done.
 * Returns the kernel's record, and never waits for the prover. */
const struct kernel *kernels_judge_unlocking(CUfunction function);
void kernels_forget(void);
/* `used` says whether the pointers found are to be fetched, or only kept still. */
void kernels_add_footprint(const struct kernel *kernel, const struct kernel_call *launch, bool used,
                           struct footprint *footprint);

#endif
