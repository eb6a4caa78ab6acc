/* Keeps a record of each kernel that the program launches, and turns a launch's parameters into a
 * footprint (core/footprint.h). The hook on launches, shim/hooks/launch.c, is the main user.
 *
 * A kernel is *vetted* if it is trusted to reach memory only through the pointers in its
 * parameters, so that other pages can move while it runs. A kernel is vetted by its name
 * (core/kernels/vetted.h), by an analysis of its PTX (core/kernels/ptx.h), or by a proof of its
 * machine code (proofs.h). The last two are done only once the job does not fit.
 *
 * Every function needs the lock. A record is valid only until the lock is next released, since any
 * thread may unload a module. */
#ifndef MEMSHIM_SHIM_FRAMEWORKS_KERNELS_KERNELS_H
#define MEMSHIM_SHIM_FRAMEWORKS_KERNELS_KERNELS_H

#include "shim/frameworks/kernels/batch.h"
#include "shim/frameworks/kernels/structs.h"
#include "shim/frameworks/kernels/tables.h"
#include "shim/process/hash.h"
#include "shim/process/process.h"

/* The arguments of one launch, as cuLaunchKernel takes them. */
struct kernel_call {
    CUfunction function;
    unsigned grid_x, grid_y, grid_z;
    void **parameters;
    void **extra;
};

/* Where one parameter lies in the kernel's parameter buffer. The offset is in bytes. */
struct parameter {
    size_t offset, size_bytes;
};

struct kernel {
    CUfunction handle;
    const char *name;
    /* Identifies the kernel when steps are matched. The variants of one operation for different
     * sizes and types share a signature (names_signature). */
    uint32_t signature;
    /* The kernel has parameters, and the driver has reported all their offsets and sizes. Otherwise
     * the kernel's launches are unbounded, unless they belong to an NCCL group. */
    bool has_layout;
    bool vetted;
    /* The kernel's code has yet to be analysed. Until then the kernel is not vetted. */
    bool awaits_judgement;
    const struct pending_proof *proof; /* the proof of its machine code, once requested */
    char *reason;                      /* why the analysis did not vet the kernel, or NULL */
    uint32_t index_bytes;              /* how far outside its tensors the kernel may reach */
    bool is_from_pytorch;              /* PyTorch's own kernel, or one of the CUB kernels */
    bool counts_elements;              /* the first parameter is each tensor's number of elements */
    bool reads_upload;                 /* it is one of the two kernels that uploads.h describes */
    enum batch_axis batch_axis;
    enum operands operands; /* where its structs hold pointers (structs.h) */
    struct table table;     /* its table of tensors, if it has one (tables.h) */
    size_t parameter_count;
    struct parameter *parameters;
    UT_hash_handle hh;
};

/* Returns the kernel's record, or NULL if there is none yet. */
const struct kernel *kernels_known(CUfunction function);
/* Creates the kernel's record from what the driver reports, and returns it. Never returns NULL: on
 * failure the result is a placeholder that is not vetted. */
const struct kernel *kernels_learn_unlocking(CUfunction function);
/* Advances the analysis of a kernel that `awaits_judgement`: analyses its PTX, or requests a proof
 * of its machine code, or checks whether that proof is done. Returns the kernel's record, and never
 * waits for the prover. */
const struct kernel *kernels_judge_unlocking(CUfunction function);
/* Drops every record. Call it whenever the driver may reuse function handles. */
void kernels_forget(void);
/* Adds the possible pointers in the launch's parameters to the footprint. If `used` is true, their
 * tensors are to be fetched. Otherwise the tensors are only kept mapped and kept from moving. */
void kernels_add_footprint(const struct kernel *kernel, const struct kernel_call *launch, bool used,
                           struct footprint *footprint);

#endif
