/* The files that come with the command. They lie beside it in a build folder, and under ../lib once
 * installed, so either tree can be moved. */
#ifndef MEMSHIM_TOOL_OWN_FILES_H
#define MEMSHIM_TOOL_OWN_FILES_H

#include <limits.h>
#include <stdbool.h>

/* Each says what is missing, and returns false. */
bool own_find(const char *name, char path[PATH_MAX]);
/* Adds one to a search path such as PYTHONPATH, or to LD_PRELOAD. */
bool own_add_folder(const char *variable, const char *name, bool first);
bool own_add_preload(const char *name);

/* Silent. */
bool own_exists(const char *name);
/* Adds any entry to a list such as PATH. */
bool own_add_to_list(const char *variable, const char *entry, bool first);

#endif
