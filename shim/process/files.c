#include "shim/process/files.h"
#include "core/text.h"
#include "shim/process/host.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PIPE_TIMEOUT_MS = 1000 };

static void append(char path[PATH_MAX], const char *text) {
    size_t used = strlen(path);
    snprintf(path + used, PATH_MAX - used, "%s", text);
}

bool files_expand(const char *pattern, char path[PATH_MAX]) {
    path[0] = '\0';
    if (strcasecmp(pattern, "off") == 0) {
        return false;
    }
    if (pattern[0] != '/' && getcwd(path, PATH_MAX) != NULL) {
        append(path, "/");
    }
    for (; *pattern != '\0'; pattern++) {
        char piece[16] = {*pattern};
        if (*pattern == '%' && *++pattern != '%') {
            snprintf(piece, sizeof piece, "%d", *pattern == 'p' ? getpid() : host_rank());
        }
        append(path, piece);
    }
    return true;
}

bool files_is_special(const char *path) {
    struct stat status;
    return lstat(path, &status) == 0 && !S_ISREG(status.st_mode);
}

/* Waits for room in a full pipe, and returns false after a timeout. A report is larger than a
 * pipe's buffer, and a reader that has stopped reading must not keep the program from exiting. */
static bool has_room_soon(int fd) {
    return poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, PIPE_TIMEOUT_MS) > 0;
}

bool files_write(const char *path, int flags, uint64_t offset, const char *text, size_t length) {
    int fd = open(path, O_WRONLY | O_CLOEXEC | flags, 0666);
    bool is_placed = fd >= 0 && (offset == 0 || lseek(fd, (off_t)offset, SEEK_SET) >= 0);
    while (is_placed && length > 0) {
        ssize_t written = text_write(fd, text, length);
        if (written < 0 && errno != EINTR && !(errno == EAGAIN && has_room_soon(fd))) {
            break;
        }
        text += MAX(written, 0);
        length -= (size_t)MAX(written, 0);
    }
    return fd >= 0 && close(fd) == 0 && length == 0;
}

bool files_replace(const char *path, const char *text, size_t length) {
    if (files_is_special(path)) {
        return files_write(path, O_CREAT | O_TRUNC | O_NONBLOCK, 0, text, length);
    }
    char temporary[PATH_MAX + 32];
    snprintf(temporary, sizeof temporary, "%s.%d.tmp", path, getpid());
    bool saved = files_write(temporary, O_CREAT | O_TRUNC | O_NOFOLLOW, 0, text, length) &&
                 rename(temporary, path) == 0;
    if (!saved) {
        int cause = errno;
        unlink(temporary);
        errno = cause;
    }
    return saved;
}
