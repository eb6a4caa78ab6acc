#include "shim/exit.h"
#include "core/text.h"
#include "shim/frameworks/kernels.h"
#include "shim/process.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

/* A job that is killed early leaves a report too, so the interval starts short and doubles. */
#define FIRST_REFRESH_NS (1000 * MILLISECOND_NS)
#define LONGEST_REFRESH_NS (30000 * MILLISECOND_NS)

enum { LOCK_TRIES = 500 };

static char report_path[PATH_MAX]; /* empty if there is to be none */
static char report_text[256 * KIB];
static uint64_t started_ns, refresh_at_ns;
static bool armed, finished, writing, complained;

static void append(const char *text) {
    size_t used = strlen(report_path);
    snprintf(report_path + used, sizeof report_path - used, "%s", text);
}

/* The path is made absolute now, since the program may change directory. */
static void expand_path(const char *pattern) {
    if (pattern[0] != '/' && getcwd(report_path, sizeof report_path) != NULL) {
        append("/");
    }
    for (; *pattern != '\0'; pattern++) {
        char piece[16] = {*pattern};
        if (*pattern == '%' && *++pattern != '%') {
            snprintf(piece, sizeof piece, "%d",
                     *pattern == 'p' ? process.run.pid : process.run.rank);
        }
        append(piece);
    }
}

static bool write_all(const char *path, int flags, const char *text, size_t length) {
    int fd = open(path, O_WRONLY | O_CLOEXEC | flags, 0666);
    while (fd >= 0 && length > 0) {
        ssize_t written = write(fd, text, length);
        if (written < 0 && errno != EINTR) {
            break;
        }
        text += MAX(written, 0);
        length -= (size_t)MAX(written, 0);
    }
    return fd >= 0 && close(fd) == 0 && length == 0;
}

/* A link, a pipe or a device such as /dev/stdout must not be replaced. */
static bool is_special(void) {
    struct stat status;
    return lstat(report_path, &status) == 0 && !S_ISREG(status.st_mode);
}

static bool save(const struct json *json) {
    char temporary[PATH_MAX + 32];
    snprintf(temporary, sizeof temporary, "%s.%d.tmp", report_path, process.run.pid);
    errno = EFBIG;
    bool saved =
        json->length < json->capacity &&
        (is_special()
             ? write_all(report_path, O_CREAT | O_TRUNC | O_NONBLOCK, json->text, json->length)
             : write_all(temporary, O_CREAT | O_TRUNC | O_NOFOLLOW, json->text, json->length) &&
                   rename(temporary, report_path) == 0);
    if (!saved && !complained) {
        complained = true;
        text_say("cannot write the report to %s: %s", report_path, strerror(errno));
    }
    if (!saved) {
        unlink(temporary);
    }
    return saved;
}

/* A process that only asked how many GPUs there are has nothing to report. */
static bool has_used_memory(void) {
    return process.run.allocated.peak_bytes > 0 || process.run.out_of_memory_errors > 0;
}

static struct json render(void) {
    struct json json = {.text = report_text, .capacity = sizeof report_text};
    kernels_list_blockers(process.run.blockers);
    report_write_json(&json, &process.run, &process.manager);
    return json;
}

void exit_refresh_report(void) {
    uint64_t now_ns = process.manager.timeline.gpu->now_ns();
    if (now_ns < __atomic_load_n(&refresh_at_ns, __ATOMIC_RELAXED) ||
        !__atomic_load_n(&armed, __ATOMIC_ACQUIRE) ||
        __atomic_exchange_n(&writing, true, __ATOMIC_ACQUIRE)) {
        return;
    }
    __atomic_store_n(&refresh_at_ns, now_ns + MIN(now_ns - started_ns, LONGEST_REFRESH_NS),
                     __ATOMIC_RELAXED);
    int saved_errno = errno;
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    if (report_path[0] != '\0' && !is_special()) {
        process_lock();
        struct json json = render();
        bool wanted = has_used_memory();
        process_unlock();
        if (wanted) {
            save(&json);
        }
    }
    errno = saved_errno;
    __atomic_store_n(&writing, false, __ATOMIC_RELEASE);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static bool try_writing(void) {
    return !__atomic_exchange_n(&writing, true, __ATOMIC_ACQUIRE);
}

/* The holder may be stuck in the driver, so exit never waits long. */
static bool take_soon(bool (*try_take)(void)) {
    for (int tries = 0; tries < LOCK_TRIES; tries++) {
        if (try_take()) {
            return true;
        }
        nanosleep(&(struct timespec){.tv_nsec = MILLISECOND_NS}, NULL);
    }
    return false;
}

/* If a signal interrupted this thread inside the shim, it has the lock and will not resume. The
 * figures may then be one update short, but the lists that the report walks are whole at any point.
 */
__attribute__((destructor)) static void finish(void) {
    bool had_lock = process_holds_lock();
    if (!__atomic_load_n(&armed, __ATOMIC_ACQUIRE) || getpid() != process.run.pid ||
        __atomic_exchange_n(&finished, true, __ATOMIC_ACQ_REL) || !take_soon(try_writing) ||
        (!had_lock && !take_soon(process_try_lock))) {
        return;
    }
    if (has_used_memory()) {
        struct json json = render();
        bool saved = report_path[0] != '\0' && save(&json);
        if (process.options.log != LOG_QUIET) {
            report_say_summary(&process.run, &process.manager, saved ? report_path : NULL);
        }
    }
    if (!had_lock) {
        process_unlock();
    }
}

__attribute__((visibility("default"))) void _exit(int status) {
    finish();
    for (;;) {
        syscall(SYS_exit_group, status);
    }
}

__attribute__((visibility("default"))) void _Exit(int status) {
    _exit(status);
}

/* A handler that the program installed later may call the one before it. That must do nothing. */
static void on_signal(int number) {
    int saved_errno = errno;
    struct sigaction current;
    if (sigaction(number, NULL, &current) == 0 && current.sa_handler == on_signal) {
        finish();
        signal(number, SIG_DFL);
        raise(number);
    }
    errno = saved_errno;
}

/* A container's first process is not ended by a signal that it does not handle. */
static void catch_if_unhandled(int number) {
    struct sigaction current;
    if (getpid() != 1 && sigaction(number, NULL, &current) == 0 && current.sa_handler == SIG_DFL) {
        sigaction(number, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESTART},
                  NULL);
    }
}

void exit_arm(void) {
    catch_if_unhandled(SIGTERM);
    catch_if_unhandled(SIGINT);
    if (strcasecmp(process.options.report, "off") != 0) {
        expand_path(process.options.report);
    }
    started_ns = process.manager.timeline.gpu->now_ns();
    refresh_at_ns = started_ns + FIRST_REFRESH_NS;
    __atomic_store_n(&armed, true, __ATOMIC_RELEASE);
}
