#include "shim/profiler/exit.h"
#include "core/profile/report/summary.h"
#include "core/text.h"
#include "shim/process/files.h"
#include "shim/profiler/blockers.h"
#include "shim/profiler/record.h"
#include "shim/profiler/stacks.h"
#include "shim/profiler/tracing.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The interval between refreshes starts short, so that a job that is killed early leaves a report
 * too. The interval then doubles each time, up to the longest. */
#define FIRST_REFRESH_NS (1000 * MILLISECOND_NS)
#define LONGEST_REFRESH_NS (30000 * MILLISECOND_NS)

static char report_path[PATH_MAX]; /* empty if MEMSHIM_REPORT is off */
static char report_text[REPORT_BYTES];
static uint64_t started_ns, refresh_at_ns;
static pid_t own_pid;
/* `writing` is a try-lock that allows only one thread to write a report at a time. `complained` is
 * set once a failure to write has been printed. */
static bool armed, finished, writing, complained;

static bool save_to(const char *path, const struct json *json) {
    errno = EFBIG;
    return json->length < json->capacity && files_replace(path, json->text, json->length);
}

static bool save(const struct json *json) {
    bool saved = save_to(report_path, json);
    if (!saved && !complained) {
        complained = true;
        text_say("cannot write the report to %s: %s", report_path, strerror(errno));
    }
    return saved;
}

/* A process that only asked how many GPUs there are has nothing to report. */
static bool has_used_memory(void) {
    return record_run()->allocated.peak_bytes > 0 || record_run()->out_of_memory_errors > 0;
}

static struct json render(void) {
    struct json json = {.text = report_text, .capacity = sizeof report_text};
    blockers_list(record_run()->blockers);
    report_write_json(&json, record_run(), stacks_name);
    return json;
}

/* Writes the report to `path`, and returns whether it was saved. If `path` is NULL, this is a
 * periodic refresh: the report goes to report_path, but only if there is something to report and
 * the path is not special (see files.h).
 *
 * The caller must have set `writing`, and this function clears it. Signals are blocked meanwhile,
 * because on_signal would try to write a report too. */
static bool write_while_running(const char *path) {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    bool wanted = path != NULL || (report_path[0] != '\0' && !files_is_special(report_path));
    if (wanted) {
        process_lock();
        stacks_choose();
        process_unlock();
        stacks_look_up();
    }
    process_lock();
    tracing_flush();
    wanted = wanted && (path != NULL || has_used_memory());
    struct json json = wanted ? render() : (struct json){0};
    process_unlock();
    bool saved = wanted && (path != NULL ? save_to(path, &json) : save(&json));
    __atomic_store_n(&writing, false, __ATOMIC_RELEASE);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return saved;
}

static bool try_writing(void) {
    return !__atomic_exchange_n(&writing, true, __ATOMIC_ACQUIRE);
}

void exit_refresh_report(void) {
    uint64_t now_ns = process_now_ns();
    if (now_ns >= __atomic_load_n(&refresh_at_ns, __ATOMIC_RELAXED) &&
        __atomic_load_n(&armed, __ATOMIC_ACQUIRE) && (report_path[0] != '\0' || tracing_is_on) &&
        try_writing()) {
        __atomic_store_n(&refresh_at_ns, now_ns + MIN(now_ns - started_ns, LONGEST_REFRESH_NS),
                         __ATOMIC_RELAXED);
        int saved_errno = errno;
        write_while_running(NULL);
        errno = saved_errno;
    }
}

void exit_outdate_report(void) {
    __atomic_store_n(&refresh_at_ns, 0, __ATOMIC_RELAXED);
}

const char *exit_report_path(void) {
    return __atomic_load_n(&armed, __ATOMIC_ACQUIRE) && report_path[0] != '\0' ? report_path : NULL;
}

bool exit_write_report(const char *path) {
    errno = EBUSY;
    return process_take_soon(try_writing) && write_while_running(path);
}

/* How the process is ending: by exit or a return from main, by _exit, or by a signal. */
enum ending { ENDS_IN_ORDER, ENDS_AT_ONCE, ENDS_BY_SIGNAL };

/* Writes the final report and prints the summary, at most once.
 *
 * If a signal interrupted this thread inside memshim, the thread already holds the lock and will
 * never resume. The report is then written anyway. Its figures may miss the interrupted update, but
 * the lists that it walks are consistent at every instruction. */
static void finish(enum ending ending) {
    bool may_look_up = ending == ENDS_IN_ORDER;
    bool had_lock = lock_is_held;
    if (!__atomic_load_n(&armed, __ATOMIC_ACQUIRE) || getpid() != own_pid ||
        __atomic_exchange_n(&finished, true, __ATOMIC_ACQ_REL) || !process_take_soon(try_writing)) {
        return;
    }
    if (may_look_up && !had_lock && process_take_soon(process_try_lock)) {
        stacks_choose();
        process_unlock();
        stacks_look_up();
    }
    if (!had_lock && !process_take_soon(process_try_lock)) {
        return;
    }
    if (!had_lock) {
        tracing_flush();
    }
    record_run()->has_finished = ending != ENDS_BY_SIGNAL;
    if (has_used_memory()) {
        struct json json = render();
        bool saved = report_path[0] != '\0' && save(&json);
        if (process.options.log != LOG_QUIET) {
            summary_say(record_run(), saved ? report_path : NULL);
        }
    }
    if (!had_lock) {
        process_unlock();
    }
}

/* Only an orderly exit looks up the symbols of stack frames. The other endings may run inside a
 * signal handler, where calling the loader is not safe. */
__attribute__((destructor)) static void finish_in_order(void) {
    finish(ENDS_IN_ORDER);
}

__attribute__((visibility("default"))) void _exit(int status) {
    finish(ENDS_AT_ONCE);
    for (;;) {
        syscall(SYS_exit_group, status);
    }
}

__attribute__((visibility("default"))) void _Exit(int status) {
    _exit(status);
}

/* Writes the report, and then lets the signal end the process. If the program has since installed
 * its own handler, that handler may chain to this one. The program is then handling the signal
 * itself, so this function does nothing. */
static void on_signal(int number) {
    int saved_errno = errno;
    struct sigaction current;
    if (sigaction(number, NULL, &current) == 0 && current.sa_handler == on_signal) {
        finish(ENDS_BY_SIGNAL);
        signal(number, SIG_DFL);
        raise(number);
    }
    errno = saved_errno;
}

/* Installs on_signal if the signal has its default action. Process 1 of a container is left alone,
 * because a signal with the default action does not end that process. */
static void catch_if_unhandled(int number) {
    struct sigaction current;
    if (getpid() != 1 && sigaction(number, NULL, &current) == 0 && current.sa_handler == SIG_DFL) {
        sigaction(number, &(struct sigaction){.sa_handler = on_signal, .sa_flags = SA_RESTART},
                  NULL);
    }
}

void exit_arm(void) {
    own_pid = getpid();
    catch_if_unhandled(SIGTERM);
    catch_if_unhandled(SIGINT);
    files_expand(process.options.report, report_path);
    started_ns = process_now_ns();
    refresh_at_ns = started_ns + FIRST_REFRESH_NS;
    __atomic_store_n(&armed, true, __ATOMIC_RELEASE);
}
