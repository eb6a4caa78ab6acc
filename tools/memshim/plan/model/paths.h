/* Helpers for file paths and names. Paths are passed by value, so they need no allocation. */
#ifndef MEMSHIM_TOOLS_MEMSHIM_PLAN_MODEL_PATHS_H
#define MEMSHIM_TOOLS_MEMSHIM_PLAN_MODEL_PATHS_H

#include "core/base.h"

#include <limits.h>

/* The buffer is longer than the longest path that Linux accepts, so a truncated path fails to open
 * instead of naming another file. */
struct path {
    char text[PATH_MAX + NAME_MAX + 2];
};

__attribute__((format(printf, 1, 2))) struct path path_format(const char *format, ...);
/* Returns "folder/name". */
struct path path_within(const char *folder, const char *name);
/* Returns the folder that holds the file. */
struct path path_folder(const char *file);
bool path_is_folder(const char *path);
/* Returns whether `name` exists in the folder. A symbolic link whose target is missing, as after an
 * interrupted download, does not count. */
bool path_exists(const char *folder, const char *name);

bool name_starts_with(const char *name, const char *start);
bool name_ends_with(const char *name, const char *end);
/* Returns whether the name contains any of the space-separated `words` as a substring. */
bool name_holds_any(const char *name, const char *words);

#endif
