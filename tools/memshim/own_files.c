#include "tools/memshim/own_files.h"
#include "core/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool look_for(const char *name, char path[PATH_MAX]) {
    static const char *const folders[] = {".", "../lib/memshim", "../lib"};
    char self[PATH_MAX];
    if (realpath("/proc/self/exe", self) == NULL) {
        return false;
    }
    *strrchr(self, '/') = '\0';
    for (size_t i = 0; i < COUNT(folders); i++) {
        char guess[2 * PATH_MAX];
        snprintf(guess, sizeof guess, "%s/%s/%s", self, folders[i], name);
        if (realpath(guess, path) != NULL) {
            return true;
        }
    }
    return false;
}

bool own_exists(const char *name) {
    char path[PATH_MAX];
    return look_for(name, path);
}

bool own_find(const char *name, char path[PATH_MAX]) {
    bool found = look_for(name, path);
    if (!found) {
        text_say("%s is neither beside this program nor under ../lib; rebuild or reinstall memshim",
                 name);
    }
    return found;
}

bool own_add_to_list(const char *variable, const char *entry, bool first) {
    const char *old = getenv(variable);
    char *joined = NULL;
    if (strchr(entry, ':') != NULL) {
        text_say("%s cannot hold %s, since that path contains a colon; move memshim to a path "
                 "without one",
                 variable, entry);
        return false;
    }
    if (old == NULL || *old == '\0') {
        return setenv(variable, entry, 1) == 0;
    }
    bool set = asprintf(&joined, "%s:%s", first ? entry : old, first ? old : entry) >= 0 &&
               setenv(variable, joined, 1) == 0;
    free(joined);
    return set;
}

bool own_add_folder(const char *variable, const char *name, bool first) {
    char path[PATH_MAX];
    return own_find(name, path) && own_add_to_list(variable, path, first);
}

/* The loader splits LD_PRELOAD at spaces, but does not split LD_LIBRARY_PATH there. If the path
 * contains a space, the library is therefore preloaded by its file name, and its folder is added to
 * LD_LIBRARY_PATH. */
bool own_add_preload(const char *name) {
    char path[PATH_MAX];
    if (!own_find(name, path)) {
        return false;
    }
    if (strchr(path, ' ') == NULL) {
        return own_add_to_list("LD_PRELOAD", path, false);
    }
    char *file = strrchr(path, '/');
    *file++ = '\0';
    return own_add_to_list("LD_LIBRARY_PATH", path, true) &&
           own_add_to_list("LD_PRELOAD", file, false);
}
