#include "shim/cuda/probe/child.h"
#include "shim/process/hidden_child.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* Starting CUDA gets this many times a trial's timeout. Without persistence mode, the start takes
 * tens of seconds on a machine with many cards. */
enum { START_TRIALS = 6 };

/* AT_BASE is the dynamic loader's address. A program that was started by running the loader
 * directly has no AT_BASE, and then /proc/self/exe is the loader. */
void child_find_files(struct child_setup *setup) {
    uint64_t loader = getauxval(AT_BASE);
    snprintf(setup->loader, PATH_MAX, "/proc/self/exe");
    snprintf(setup->driver, PATH_MAX, "libcuda.so.1");
    FILE *maps = fopen("/proc/self/maps", "re");
    for (char line[PATH_MAX + 128]; maps != NULL && fgets(line, sizeof line, maps) != NULL;) {
        char *rest = NULL;
        uint64_t start = strtoull(line, &rest, 16);
        uint64_t size_bytes = strtoull(rest + 1, NULL, 16) - start;
        char *path = strchr(line, '/');
        char *file = path == NULL                                      ? NULL
                     : loader - start < size_bytes                     ? setup->loader
                     : (uint64_t)child_find_files - start < size_bytes ? setup->library
                     : strncmp(basename(path), "libcuda.so", strlen("libcuda.so")) == 0
                         ? setup->driver
                         : NULL;
        if (file != NULL) {
            const char *end = strstr(path, " (deleted)\n") ?: path + strcspn(path, "\n");
            snprintf(file, PATH_MAX, "%.*s", (int)(end - path), path);
        }
    }
    if (maps != NULL) {
        fclose(maps);
    }
}

/* Returns the child's environment, or NULL if memory ran out. It omits preloaded libraries,
 * profilers and memshim's options, and makes the child see the same cards as this process. */
static char **environment_for(const struct child_setup *setup) {
    static const char *const dropped[] = {"LD_PRELOAD=", "MEMSHIM_", "CUDA_INJECTION",
                                          "CUDA_VISIBLE_DEVICES="};
    size_t count = 0;
    while (environ != NULL && environ[count] != NULL) {
        count++;
    }
    char **variables = calloc(count + 3, sizeof *variables);
    char **next = variables;
    for (size_t i = 0; variables != NULL && i < count; i++) {
        bool is_kept = true;
        for (size_t j = 0; j < COUNT(dropped); j++) {
            is_kept &= strncmp(environ[i], dropped[j], strlen(dropped[j])) != 0;
        }
        *next = environ[i];
        next += is_kept;
    }
    if (variables != NULL) {
        next[0] = "MEMSHIM_MODE=off";
        next[1] = (char *)setup->visible_devices;
    }
    return variables;
}

/* Spawns the child in a process group of its own, so that Ctrl-C is not taken for a crash. Returns
 * NULL on failure. */
static struct hidden_child *spawn(const struct child_setup *setup, int channel) {
    char *const arguments[] = {(char *)setup->loader, (char *)setup->library, (char *)setup->driver,
                               NULL};
    char **variables = environment_for(setup);
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, channel, CHILD_CHANNEL);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
    }
    posix_spawnattr_init(&attributes);
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
    struct hidden_child *child =
        variables != NULL
            ? hidden_child_spawn(setup->loader, &actions, &attributes, arguments, variables)
            : NULL;
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    free(variables);
    return child;
}

static int64_t now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* Receives the child's progress into `trials`. Returns true if the child closed the channel, or
 * false if it timed out. */
static bool listen_to(int channel, unsigned trial_ms, struct trials *trials) {
    for (int64_t deadline_ms = now_ms() + (int64_t)START_TRIALS * trial_ms, left_ms = 0;
         (left_ms = deadline_ms - now_ms()) > 0;) {
        struct trials news;
        poll(&(struct pollfd){.fd = channel, .events = POLLIN}, 1, (int)left_ms);
        ssize_t got = recv(channel, &news, sizeof news, MSG_DONTWAIT);
        if (got == sizeof news) {
            *trials = news;
            deadline_ms = now_ms() + trial_ms;
        } else if (got >= 0 || (errno != EAGAIN && errno != EINTR)) {
            return true;
        }
    }
    return false;
}

/* Waits for the child to exit, and returns whether it crashed. The wait is needed because the child
 * holds its context until it is gone, and a card in exclusive mode allows only one context. The
 * wait has a timeout because a child that is stuck in the driver may not exit even when it is
 * killed. */
static bool reap_crashed(struct hidden_child *child, unsigned timeout_ms) {
    int status = hidden_child_reap(child, timeout_ms);
    int signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    return signal == SIGSEGV || signal == SIGBUS || signal == SIGABRT || signal == SIGILL ||
           signal == SIGFPE;
}

void child_run(const struct child_setup *setup, struct trials *trials) {
    int ends[2];
    bool has_crashed = false;
    trials->outcomes[TRIAL_START] = RUNNING;
    trials->errors[TRIAL_START] = CUDA_SUCCESS;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) == 0) {
        struct hidden_child *child =
            send(ends[0], trials, sizeof *trials, MSG_NOSIGNAL) == sizeof *trials
                ? spawn(setup, ends[1])
                : NULL;
        close(ends[1]);
        if (child != NULL && !listen_to(ends[0], setup->trial_ms, trials)) {
            hidden_child_kill(child);
        }
        has_crashed = child != NULL && reap_crashed(child, setup->trial_ms);
        close(ends[0]);
    }
    char *running = memchr(trials->outcomes, RUNNING, TRIALS);
    if (running != NULL) {
        *running = has_crashed ? CRASHED : CUT_SHORT;
    }
}
