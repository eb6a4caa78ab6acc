#include "tools/memshim/doctor/child.h"
#include "core/text.h"
#include "tools/doctor/protocol.h"
#include "tools/memshim/own_files.h"
#include "tools/memshim/simulate.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { OUTPUT_BYTES = 8192, POLL_MS = 10, CANNOT_START = 127, START_SECONDS = 120 };

static double now_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* Runs in the forked child, and execs the probe. The MEMSHIM_ variables below are overridden so
 * that the user's settings cannot affect a check. PR_SET_PDEATHSIG kills the probe if the doctor
 * exits first, as on Ctrl-C. */
static void become_probe(const char *probe, const char *check, bool under_shim, int output) {
    static const char *const shim_settings[][2] = {
        {"MEMSHIM_DEVICE_LIMIT", "32MiB"}, {"MEMSHIM_HOST_LIMIT", "auto"},
        {"MEMSHIM_PAGE_SIZE", "auto"},     {"MEMSHIM_POLICY", "predict"},
        {"MEMSHIM_REPORT", "off"},         {"MEMSHIM_TRACE", "off"},
        {"MEMSHIM_DEADLINE_MS", ""},       {"MEMSHIM_LOG", "quiet"},
        {"MEMSHIM_VERIFY", "on"},          {"MEMSHIM_CLEAN_PAGES", "on"}};
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(output, STDOUT_FILENO);
    dup2(output, STDERR_FILENO);
    setenv("MEMSHIM_MODE", under_shim ? "manage" : "off", 1);
    for (size_t i = 0; i < COUNT(shim_settings); i++) {
        setenv(shim_settings[i][0], shim_settings[i][1], 1);
    }
    if ((!under_shim || own_add_preload("libmemshim.so")) &&
        (getenv("SIMGPU_PROFILE") == NULL || simulate_add_runtime())) {
        execl(probe, probe, check, NULL);
        text_say("cannot run %s: %s", probe, strerror(errno));
    }
    _exit(CANNOT_START);
}

static bool has_started(const char *text) {
    const char *restart = strstr(text, LINE_RESTARTING);
    return strstr(restart != NULL ? restart : text, LINE_STARTED) != NULL;
}

/* Reads the child's output into `text` until the child exits or a time limit passes, and returns
 * whether the child exited in time. After a timeout the child's process group is killed but not
 * waited for, because a process that is stuck in the driver may survive SIGKILL. */
static bool collect(pid_t child, int input, double limit_seconds, char *text, int *status,
                    struct child_result *result) {
    double start_seconds = 0;
    size_t length = 0;
    bool has_ended = false;
    text[0] = '\0';
    for (ssize_t got = 1; (!has_ended || got > 0) && result->seconds < limit_seconds &&
                          start_seconds < START_SECONDS;) {
        double before = now_seconds();
        has_ended = has_ended || waitpid(child, status, WNOHANG) == child;
        got = read(input, text + length, OUTPUT_BYTES - 1 - length);
        length += (size_t)MAX(got, 0);
        text[length] = '\0';
        if (got <= 0 && !has_ended) {
            poll(NULL, 0, POLL_MS);
        }
        *(has_started(text) ? &result->seconds : &start_seconds) += now_seconds() - before;
    }
    if (!has_ended) {
        kill(-child, SIGKILL);
    }
    result->never_started = start_seconds >= START_SECONDS;
    return has_ended;
}

/* Stores the probe's "key=value" lines in `values`, and its KEY_DETAIL line in the result's
 * `detail`. A line in any other form comes from the loader, the driver or libmemshim.so. The last
 * such line is used as the detail if the probe gave none. */
static void read_lines(char *text, json_t *values, struct child_result *result) {
    bool has_reason = false;
    for (char *line = strsep(&text, "\n"); line != NULL; line = strsep(&text, "\n")) {
        text_make_harmless(line);
        size_t key_length = strspn(line, "abcdefghijklmnopqrstuvwxyz_.");
        char *value = line[key_length] == '=' ? line + key_length + 1 : NULL;
        bool is_reason = strncmp(line, KEY_DETAIL "=", strlen(KEY_DETAIL "=")) == 0;
        if ((is_reason || (value == NULL && *line != '\0')) && !has_reason) {
            const char *loader = strstr(line, "shared libraries: ");
            snprintf(result->detail, sizeof result->detail, "%s",
                     is_reason        ? value
                     : loader != NULL ? strchr(loader, ':') + 2
                                      : line);
            text_make_harmless(result->detail);
            has_reason = is_reason;
        } else if (value != NULL && !is_reason) {
            char *end = NULL;
            double number = strtod(value, &end);
            line[key_length] = '\0';
            json_object_set_new(values, line,
                                *end == '\0' ? json_real(number) : json_string(value));
        }
    }
}

struct child_result child_run(const char *probe, const char *check, bool under_shim,
                              double limit_seconds, json_t *values) {
    struct child_result result = {.outcome = OUTCOME_FAILED};
    int channel[2] = {-1, -1};
    fflush(NULL);
    pid_t child = pipe2(channel, O_CLOEXEC) == 0 ? fork() : -1;
    if (child == 0) {
        become_probe(probe, check, under_shim, channel[1]);
    }
    if (child < 0) {
        snprintf(result.detail, sizeof result.detail, "cannot start the check's process: %s",
                 strerror(errno));
        return result;
    }
    close(channel[1]);
    fcntl(channel[0], F_SETFL, O_NONBLOCK);
    char text[OUTPUT_BYTES];
    int status = 0;
    bool has_ended = collect(child, channel[0], limit_seconds, text, &status, &result);
    close(channel[0]);
    read_lines(text, values, &result);
    json_object_del(values, "started");
    if (!has_ended) {
        result.outcome = OUTCOME_NOT_TRIED;
        snprintf(result.detail, sizeof result.detail, "%s within %.3g s",
                 result.never_started ? "CUDA did not start" : "it did not end",
                 result.never_started ? START_SECONDS : limit_seconds);
    } else if (WIFSIGNALED(status)) {
        snprintf(result.detail, sizeof result.detail, "it crashed: %s",
                 strsignal(WTERMSIG(status)));
    } else if (WEXITSTATUS(status) == PROBE_PASSED) {
        result.outcome = OUTCOME_PASSED;
        if (strncmp(result.detail, "memshim: ", strlen("memshim: ")) != 0) {
            result.detail[0] = '\0';
        }
    } else if (WEXITSTATUS(status) == PROBE_UNSURE) {
        result.outcome = OUTCOME_NOT_TRIED;
    } else if (WEXITSTATUS(status) == PROBE_SKIPPED) {
        result.outcome = OUTCOME_SKIPPED;
    } else if (result.detail[0] == '\0') {
        snprintf(result.detail, sizeof result.detail, "it ended with status %d",
                 WEXITSTATUS(status));
    }
    return result;
}
