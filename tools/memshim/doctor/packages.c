#include "tools/memshim/doctor/packages.h"
#include "tools/memshim/own_files.h"

#include <glob.h>
#include <stdio.h>
#include <string.h>

#define LIST_PATHS                                                                         \
    "\"${PYTHON:-python3}\" -c 'import sys; print(*filter(None, sys.path), sep=\"\\n\")' " \
    "2>/dev/null </dev/null"

/* Searches one folder of sys.path, unless the library was found in an earlier folder. This is the
 * order in which Python resolves an import. */
static void add_library(const char *packages, const char *library, json_t *facts) {
    char pattern[2 * PATH_MAX];
    glob_t found = {0};
    snprintf(pattern, sizeof pattern, "%s/nvidia/*/lib/lib%s.so.1[0-9]", packages, library);
    if (json_object_get(facts, library) == NULL && glob(pattern, 0, NULL, &found) == 0) {
        json_object_set_new(facts, library, json_string(found.gl_pathv[found.gl_pathc - 1]));
        for (size_t i = 0; i < found.gl_pathc; i++) {
            *strrchr(found.gl_pathv[i], '/') = '\0';
            own_add_to_list("LD_LIBRARY_PATH", found.gl_pathv[i], false);
        }
    }
    globfree(&found);
}

void packages_add_libraries(json_t *facts) {
    FILE *paths = popen(LIST_PATHS, "re"); /* NOLINT(cert-env33-c): the command is fixed */
    for (char line[PATH_MAX]; paths != NULL && fgets(line, sizeof line, paths) != NULL;) {
        line[strcspn(line, "\n")] = '\0';
        add_library(line, "cublas", facts);
        add_library(line, "cupti", facts);
    }
    if (paths != NULL) {
        pclose(paths);
    }
}
