#include "tools/memshim/top/jobs.h"
#include "core/profile/report/sample.h"
#include "core/text.h"

#include <ctype.h>
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define BOARD_LINK "/memfd:" BOARD_NAME " (deleted)"

enum { READ_TRIES = 20, RETRY_US = 1000 };

/* The board is a seqlock: its first word is odd while the job is writing. Returns the parsed
 * sample, or NULL if no consistent copy could be read. */
static json_t *read_board(int fd) {
    static struct board board;
    for (int tries = 0; tries < READ_TRIES; tries++) {
        uint64_t before = 0;
        uint64_t after = 0;
        if (pread(fd, &before, sizeof before, 0) != sizeof before ||
            pread(fd, &board, sizeof board, 0) != sizeof board ||
            pread(fd, &after, sizeof after, 0) != sizeof after) {
            return NULL;
        }
        if (before == after && before % 2 == 0) {
            return json_loadb(board.text, MIN(board.length, sizeof board.text), 0, NULL);
        }
        usleep(RETRY_US);
    }
    return NULL;
}

/* Reads the file `name` in the /proc/PID folder `process` as a string. Returns the string's length,
 * which is 0 if the file cannot be read. */
static size_t read_text(int process, const char *name, char *text, size_t size) {
    int fd = openat(process, name, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd >= 0 ? read(fd, text, size - 1) : 0;
    if (fd >= 0) {
        close(fd);
    }
    text[MAX(length, 0)] = '\0';
    return (size_t)MAX(length, 0);
}

/* Returns the process's pid in its own pid namespace, which differs from `pid` if the process is in
 * a container. */
static long own_pid(int process, long pid) {
    static char status[1 << 16];
    read_text(process, "status", status, sizeof status);
    char *at = strstr(status, "\nNSpid:");
    for (at = at != NULL ? at + strlen("\nNSpid:") : ""; *at == '\t';) {
        pid = strtol(at + 1, &at, 10);
    }
    return pid;
}

static void describe(json_t *sample, int process, long pid) {
    char command[256];
    size_t length = read_text(process, "cmdline", command, sizeof command);
    for (size_t i = 0; i + 1 < length; i++) {
        command[i] = (char)(command[i] ?: ' ');
    }
    text_make_harmless(command);
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    double age = (double)now.tv_sec + (double)now.tv_nsec / 1e9 -
                 json_number_value(json_object_get(sample, "sampled_at"));
    json_object_set_new(sample, "pid", json_integer(pid));
    json_object_set_new(sample, "command", json_string(command));
    json_object_set_new(sample, "age_seconds", json_real((double)(int64_t)(MAX(age, 0) * 10) / 10));
}

static void add_job(json_t *jobs, int process, long pid) {
    int folder = openat(process, "fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    DIR *descriptors = folder >= 0 ? fdopendir(folder) : NULL;
    json_t *sample = NULL;
    const struct dirent *entry = NULL;
    while (descriptors != NULL && sample == NULL && (entry = readdir(descriptors)) != NULL) {
        char link[sizeof BOARD_LINK + 1] = "";
        bool is_board = readlinkat(folder, entry->d_name, link, sizeof link - 1) > 0 &&
                        strcmp(link, BOARD_LINK) == 0;
        int fd = is_board ? openat(folder, entry->d_name, O_RDONLY | O_NONBLOCK | O_CLOEXEC) : -1;
        if (fd >= 0) {
            sample = read_board(fd);
            close(fd);
        }
    }
    if (sample != NULL &&
        json_integer_value(json_object_get(sample, "pid")) == own_pid(process, pid)) {
        describe(sample, process, pid);
        json_array_append(jobs, sample);
    }
    json_decref(sample);
    if (descriptors != NULL) {
        closedir(descriptors);
    }
}

json_t *jobs_sample(void) {
    json_t *jobs = json_array();
    DIR *processes = opendir("/proc");
    const struct dirent *entry = NULL;
    while (processes != NULL && (entry = readdir(processes)) != NULL) {
        struct stat status;
        int process =
            isdigit((unsigned char)entry->d_name[0])
                ? openat(dirfd(processes), entry->d_name, O_RDONLY | O_DIRECTORY | O_CLOEXEC)
                : -1;
        if (process >= 0 && fstat(process, &status) == 0 && status.st_uid == geteuid()) {
            add_job(jobs, process, strtol(entry->d_name, NULL, 10));
        }
        if (process >= 0) {
            close(process);
        }
    }
    if (processes != NULL) {
        closedir(processes);
    }
    return jobs;
}
