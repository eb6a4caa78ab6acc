/* Writes memshim's output files, such as the report and the trace. Nothing here calls malloc,
 * because the report may be written from a signal handler. */
#ifndef MEMSHIM_SHIM_PROCESS_FILES_H
#define MEMSHIM_SHIM_PROCESS_FILES_H

#include "core/base.h"

#include <limits.h>

/* Expands a path pattern from the options: %p becomes the process id, %r the rank, and %% a percent
 * sign. The path is made absolute, since the program may change directory later. Returns false,
 * with an empty path, if the pattern is "off". */
bool files_expand(const char *pattern, char path[PATH_MAX]);
/* Returns whether the path exists and is not a regular file. A symbolic link, a pipe or a device
 * such as /dev/stdout must be written through, and not replaced. */
bool files_is_special(const char *path);

/* Opens the file with O_WRONLY and `flags`, writes the text at `offset`, and closes the file.
 * Returns false and sets errno on failure. */
bool files_write(const char *path, int flags, uint64_t offset, const char *text, size_t length);
/* Replaces the file's contents atomically, by renaming a temporary file. A special path is written
 * directly instead. Returns false and sets errno on failure. */
bool files_replace(const char *path, const char *text, size_t length);

#endif
