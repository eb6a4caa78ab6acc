#include "tests/process/shell.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

char output[1 << 16];

static char folder[] = "/tmp/memshim-test-XXXXXX";
static json_t *report;

void shell_enter(void) {
    cr_assert(mkdtemp(folder) != NULL && chdir(folder) == 0);
    setenv("XDG_CACHE_HOME", build_path("tests/cache"), 1);
    setenv("PYTHON", "false", 1);
    setenv("B", build_path(""), 1);
    setenv("M", build_path("memshim"), 1);
}

bool is_sanitized(void) {
    const char *runtime = getenv("TEST_SANITIZER");
    return runtime != NULL && *runtime != '\0';
}

void shell_leave(void) {
    json_decref(report);
    shell("rm -rf \"$PWD\"");
}

/* The `memshim` shell function preloads $TEST_SANITIZER, because a sanitizer's runtime must be
 * loaded before any library that was built with the sanitizer. */
int shell(const char *command) {
    char script[4096];
    snprintf(script, sizeof script,
             "exec 2>&1; memshim() { LD_PRELOAD=\"$TEST_SANITIZER $LD_PRELOAD\" \"$M\" \"$@\"; }; "
             "sim() { memshim run --simulate rtx4090 --device-limit 8MiB --report r.json --log "
             "summary \"$@\"; }; %s",
             command);
    FILE *pipe = popen(script, "r");
    cr_assert_not_null(pipe);
    output[fread(output, 1, sizeof output - 1, pipe)] = '\0';
    int status = pclose(pipe);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

const json_t *report_field(const char *path, const char *section, const char *name) {
    json_error_t error;
    json_decref(report);
    report = json_load_file(path, JSON_REJECT_DUPLICATES, &error);
    cr_assert_not_null(report, "%s: %s\n%s", path, error.text, output);
    return json_object_get(section != NULL ? json_object_get(report, section) : report, name);
}

void expect_usage_errors(const char *const cases[][2], size_t count) {
    for (size_t i = 0; i < count; i++) {
        EXPECT_STATUS(cases[i][0], 2);
        EXPECT_OUTPUT(cases[i][1]);
        cr_assert_eq(strchr(output, '\n')[1], '\0', "more than one line: %s", output);
    }
}
