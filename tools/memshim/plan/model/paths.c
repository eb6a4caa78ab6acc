#include "tools/memshim/plan/model/paths.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

struct path path_format(const char *format, ...) {
    struct path path;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path.text, sizeof path.text, format, arguments);
    va_end(arguments);
    return path;
}

struct path path_within(const char *folder, const char *name) {
    return path_format("%s%s%s", folder, name_ends_with(folder, "/") ? "" : "/", name);
}

struct path path_folder(const char *file) {
    const char *slash = strrchr(file, '/');
    return slash != NULL ? path_format("%.*s", (int)MAX(slash - file, 1), file) : path_format(".");
}

bool path_is_folder(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool path_exists(const char *folder, const char *name) {
    return access(path_within(folder, name).text, F_OK) == 0;
}

bool name_starts_with(const char *name, const char *start) {
    return strncmp(name, start, strlen(start)) == 0;
}

bool name_ends_with(const char *name, const char *end) {
    return strlen(name) >= strlen(end) && strcmp(name + strlen(name) - strlen(end), end) == 0;
}

bool name_holds_any(const char *name, const char *words) {
    for (; *words != '\0'; words += strspn(words, " ")) {
        size_t length = strcspn(words, " ");
        if (memmem(name, strlen(name), words, length) != NULL) {
            return true;
        }
        words += length;
    }
    return false;
}
