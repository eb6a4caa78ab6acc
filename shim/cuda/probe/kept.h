/* The probe's results, kept in the user's cache folder so that only the first job pays for them.
 *
 * A file's name stands for all that could change its result: the card, the driver, the kernel, the
 * NUMA nodes, the process's privileges and memshim's version. One that cannot be read or written
 * costs only another probe. */
#ifndef MEMSHIM_SHIM_CUDA_PROBE_KEPT_H
#define MEMSHIM_SHIM_CUDA_PROBE_KEPT_H

#include "shim/cuda/probe/child.h"

/* Empty if the user has no such folder. */
void kept_path(const struct trials *trials, const char *driver, int driver_version,
               char path[PATH_MAX]);
bool kept_read(const char *path, struct trials *trials);
/* A result that may be different tomorrow removes the file. Returns whether it is kept. */
bool kept_write(const char *path, const struct trials *trials);

#endif
