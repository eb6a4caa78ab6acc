/* Locates the files that are installed with the `memshim` command, such as libmemshim.so and simgpu
 * (the simulated CUDA driver), and adds them to the environment of the programs that the command
 * starts.
 *
 * The files are found relative to the executable: beside it in a build folder, and under ../lib
 * after installation. Either tree can therefore be moved. */
#ifndef MEMSHIM_TOOL_OWN_FILES_H
#define MEMSHIM_TOOL_OWN_FILES_H

#include <limits.h>
#include <stdbool.h>

/* Stores the absolute path of the file or folder `name` in `path`. If `name` is missing, this
 * function and the next two print an error and return false. */
bool own_find(const char *name, char path[PATH_MAX]);
/* Adds the folder `name` to a search path such as PYTHONPATH: at the front if `first` is set, and
 * otherwise at the end. */
bool own_add_folder(const char *variable, const char *name, bool first);
/* Appends the library `name` to LD_PRELOAD. */
bool own_add_preload(const char *name);

/* Returns whether the file or folder `name` is installed. Prints nothing. */
bool own_exists(const char *name);
/* Adds an arbitrary entry to the front or the end of a colon-separated variable such as PATH.
 * Returns false if memory runs out, or after printing an error if the entry contains a colon. */
bool own_add_to_list(const char *variable, const char *entry, bool first);

#endif
