/* The files that the shim writes. Nothing here allocates, so it may run in a signal handler. */
#ifndef MEMSHIM_SHIM_PROCESS_FILES_H
#define MEMSHIM_SHIM_PROCESS_FILES_H

#include "core/base.h"

#include <limits.h>

/* Fills in %p and %r, and makes the path absolute, since the program may change directory. False
 * if the pattern is "off". */
bool files_expand(const char *pattern, char path[PATH_MAX]);
/* A link, a pipe or a device such as /dev/stdout, which must not be replaced. */
bool files_is_special(const char *path);

/* These set errno on failure. */
bool files_write(const char *path, int flags, uint64_t offset, const char *text, size_t length);
/* Atomically, unless the path is special. */
bool files_replace(const char *path, const char *text, size_t length);

#endif
