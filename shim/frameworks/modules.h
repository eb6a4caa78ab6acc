/* The PTX of the modules that have it, as Triton's do. The driver does not give it back, so it is
 * copied when a module is loaded, and read only if a launch under pressure needs to know. */
#ifndef MEMSHIM_SHIM_FRAMEWORKS_MODULES_H
#define MEMSHIM_SHIM_FRAMEWORKS_MODULES_H

#include "core/kernels/elf.h"
#include "core/kernels/verdict.h"
#include "shim/process/process.h"

/* These take the lock themselves. An image's size is not known; a file is read at once, since a
 * cache may replace it. */
void modules_loaded(CUmodule module, const void *image);
void modules_loaded_file(CUmodule module, const char *path);
void modules_found(CUmodule module, CUfunction function);

/* These need it. */
void modules_forget(CUmodule module);
bool modules_have_ptx(CUfunction function);
/* In a kernel that Inductor wrote, an index counts as bounded. */
struct verdict modules_judge(CUfunction function, const char *name);

#endif
