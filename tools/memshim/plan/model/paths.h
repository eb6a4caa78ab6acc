/* File names, passed by value. */
#ifndef MEMSHIM_TOOLS_MEMSHIM_PLAN_MODEL_PATHS_H
#define MEMSHIM_TOOLS_MEMSHIM_PLAN_MODEL_PATHS_H

#include "core/base.h"

#include <limits.h>

/* It has room for more than the kernel accepts, so a path that was cut short never opens. */
struct path {
    char text[PATH_MAX + NAME_MAX + 2];
};

__attribute__((format(printf, 1, 2))) struct path path_format(const char *format, ...);
struct path path_within(const char *folder, const char *name);
/* The folder that holds the file. */
struct path path_folder(const char *file);
bool path_is_folder(const char *path);
/* False for a link whose target is missing, as after a download that was stopped. */
bool path_exists(const char *folder, const char *name);

bool name_starts_with(const char *name, const char *start);
bool name_ends_with(const char *name, const char *end);
/* Whether the name holds one of the words, which have spaces between them. */
bool name_holds_any(const char *name, const char *words);

#endif
