/* What is known of each kernel: its name, its parameters, and whether it is vetted. Every
 * function but kernels_signature needs the lock. */
#ifndef MEMSHIM_SHIM_FRAMEWORKS_KERNELS_H
#define MEMSHIM_SHIM_FRAMEWORKS_KERNELS_H

#include "shim/cuda/streams.h"
#include "shim/frameworks/tables.h"

struct kernel_call {
    CUfunction function;
    unsigned grid_x, grid_y;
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
    bool counts_elements; /* its first parameter is the length of each tensor that it names */
    struct table table;
    size_t parameter_count;
    struct parameter *parameters;
    UT_hash_handle hh;
};

/* Never NULL. It gives up the lock to ask the driver, and is good until the lock is next given up.
 */
const struct kernel *kernels_find(CUfunction function);
void kernels_forget(void);

/* The same for kernels that differ only in the numbers among their template arguments, as those
 * for different sizes of one operation do. */
uint32_t kernels_signature(const char *name);
/* `used` says whether the pointers found are to be fetched, or only kept still. */
void kernels_add_footprint(const struct kernel *kernel, const struct kernel_call *launch, bool used,
                           struct footprint *footprint);

void kernels_count_blocker(const char *name);
void kernels_list_blockers(struct blocker list[RUN_BLOCKERS]);

#endif
