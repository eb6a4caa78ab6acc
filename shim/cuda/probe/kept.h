/* A cache of the probe's results, in the user's cache folder, so that only the first job waits for
 * the probe.
 *
 * Each file's name is a hash of everything that could change the result: the card, the driver, the
 * Linux kernel, the NUMA nodes, the process's privileges and memshim's version. If a file cannot be
 * read or written, the only cost is that the probe runs again. */
#ifndef MEMSHIM_SHIM_CUDA_PROBE_KEPT_H
#define MEMSHIM_SHIM_CUDA_PROBE_KEPT_H

#include "shim/cuda/probe/child.h"

/* Sets `path` to the cache file for this configuration, or to an empty string if the user has no
 * cache folder. `driver` is the path of libcuda. */
void kept_path(const struct trials *trials, const char *driver, int driver_version,
               char path[PATH_MAX]);
/* Reads the cached results into `trials`. Returns false, and leaves `trials` unchanged, if the file
 * is missing or incomplete. */
bool kept_read(const char *path, struct trials *trials);
/* Caches the results, and returns whether it did. Results that may be transient, such as a timeout,
 * are not cached, and the existing file is then removed. */
bool kept_write(const char *path, const struct trials *trials);

#endif
