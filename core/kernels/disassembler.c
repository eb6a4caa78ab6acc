#include "core/kernels/disassembler.h"

#include "core/base.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define IN_TRITON "triton/backends/nvidia/bin/nvdisasm"
#define IN_CUDA "nvidia/cu13/bin/nvdisasm"

/* Writes the first `length` characters of `folder`, followed by `rest`, to `path`. Returns whether
 * the resulting file is executable. */
static bool is_at(char path[PATH_MAX], const char *folder, size_t length, const char *rest) {
    return snprintf(path, PATH_MAX, "%.*s%s", (int)MIN(length, PATH_MAX), folder, rest) <
               PATH_MAX &&
           access(path, X_OK) == 0;
}

/* Looks in the Triton package of the Python environment whose bin folder holds this program. */
static bool is_beside_command(char path[PATH_MAX]) {
    char *command = realpath("/proc/self/exe", NULL);
    glob_t found = {0};
    if (command != NULL) {
        is_at(path, command, (size_t)(strrchr(command, '/') - command),
              "/../lib/python3*/site-packages/" IN_TRITON);
        glob(path, 0, NULL, &found);
    }
    bool is_there = found.gl_pathc > 0 && is_at(path, found.gl_pathv[0], PATH_MAX, "");
    globfree(&found);
    free(command);
    return is_there;
}

static bool is_on_path(char path[PATH_MAX]) {
    for (const char *folder = getenv("PATH") ?: ""; *folder != '\0';
         folder += strspn(folder, ":")) {
        size_t length = strcspn(folder, ":");
        if (is_at(path, folder, length, "/nvdisasm")) {
            return true;
        }
        folder += length;
    }
    return false;
}

bool disassembler_is_beside(const char *library, char path[PATH_MAX]) {
    const char *packages = strstr(library, "-packages/");
    size_t length = packages != NULL ? (size_t)(packages - library) : 0;
    bool is_there = packages != NULL && (is_at(path, library, length, "-packages/" IN_TRITON) ||
                                         is_at(path, library, length, "-packages/" IN_CUDA));
    if (!is_there) {
        path[0] = '\0';
    }
    return is_there;
}

bool disassembler_find(char path[PATH_MAX]) {
    const char *named = getenv("NVDISASM");
    if (named != NULL) {
        return is_at(path, named, PATH_MAX, "");
    }
    return path[0] != '\0' || is_beside_command(path) || is_on_path(path) ||
           is_at(path, getenv("CUDA_HOME") ?: "/usr/local/cuda", PATH_MAX, "/bin/nvdisasm");
}
