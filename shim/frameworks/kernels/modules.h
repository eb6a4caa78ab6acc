/* Maps the driver's module, library, kernel and function handles to their code, so that kernels.c
 * can analyse a kernel. A kernel or function shares the code of the module or library that it was
 * found in.
 *
 * The driver cannot return a module's code, so the hooks in shim/hooks/module.c record the code
 * when it is loaded. The code is analysed only if one of its kernels is launched while the job does
 * not fit. Machine code that stays in the program's memory until the unload is recorded by address.
 * Other machine code and all PTX are copied, up to a limit on their total size. */
#ifndef MEMSHIM_SHIM_FRAMEWORKS_KERNELS_MODULES_H
#define MEMSHIM_SHIM_FRAMEWORKS_KERNELS_MODULES_H

#include "core/kernels/elf.h"

struct code {
    /* The PTX is kept if it marks its pointer parameters, as Triton's does. CODE_INDUCTORS_PTX is
     * such PTX from torch.compile. Otherwise the cubin or fat binary is kept, as CODE_MACHINE. */
    enum { CODE_PTX, CODE_INDUCTORS_PTX, CODE_MACHINE } kind;
    struct bytes bytes;
    bool is_copy; /* `bytes` is memshim's copy, and not the program's memory */
};

/* The next four functions take the lock themselves. Call them after the driver's call has
 * succeeded.
 *
 * Records a copy of the code of a module that was loaded from `image`. The image's size is read
 * from its headers, since the driver's API does not give it. */
void modules_loaded(const void *handle, const void *image);
/* Like modules_loaded, for cuLibraryLoadData. Machine code is not copied if the image is one of the
 * CUDA runtime's own, or if the caller has declared that it preserves the image. */
void modules_loaded_library(const void *handle, const void *image, bool is_preserved);
/* Like modules_loaded, for a file. The file is read at once, since a compiler's cache may replace
 * it later. */
void modules_loaded_file(const void *handle, const char *path);
/* Records that `handle` was looked up in `within`, and so has the same code. */
void modules_found(const void *handle, const void *within);

/* The remaining functions need the lock.
 *
 * Forgets a handle. For a loaded module or library, also forgets its code and every handle that was
 * found in it. */
void modules_forget(const void *handle);
/* Returns the handle's code, or NULL if none was kept. PTX that was too large to keep has a record
 * with no bytes. The code stays valid until its module or library is unloaded. */
const struct code *modules_code_of(const void *handle);

#endif
