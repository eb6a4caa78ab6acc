/* Which code each of the driver's handles stands for. The kernels and functions that are found in a
 * module or library share its code. The driver does not give code back, so it is noted at the load,
 * and read only if a launch under pressure needs to know. Code that stays in the program's memory
 * until it is unloaded is remembered by its address, and any other is copied. */
#ifndef MEMSHIM_SHIM_FRAMEWORKS_KERNELS_MODULES_H
#define MEMSHIM_SHIM_FRAMEWORKS_KERNELS_MODULES_H

#include "core/kernels/elf.h"

struct code {
    /* PTX is kept if it marks its pointers, as Triton's does. Otherwise the cubin or fat binary is.
     */
    enum { CODE_PTX, CODE_INDUCTORS_PTX, CODE_MACHINE } kind;
    struct bytes bytes;
    bool is_copy;
};

/* These take the lock themselves. The driver has accepted the image, whose size is not known. A
 * file is read at once, since a cache may replace it. */
void modules_loaded(const void *handle, const void *image);
/* The runtime's own images, and those that the caller has said that it preserves, are not copied.
 */
void modules_loaded_library(const void *handle, const void *image, bool is_preserved);
void modules_loaded_file(const void *handle, const char *path);
void modules_found(const void *handle, const void *within);

/* These need it. Code lasts until its module or library is unloaded. */
void modules_forget(const void *handle);
const struct code *modules_code_of(const void *handle);

#endif
