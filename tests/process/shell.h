/* The harness for the process tests, which run whole programs through the shell. Each test runs in
 * a temporary folder of its own. A command can use these names:
 *
 * - $B is the build folder, and $M is the path of the memshim command.
 * - `memshim` runs that command, with the sanitizer's runtime preloaded if the build has one.
 * - `sim` is `memshim run` on a simulated RTX 4090 with a device limit of 8 MiB. It writes the
 *   report to r.json. */
#ifndef MEMSHIM_TESTS_SHELL_H
#define MEMSHIM_TESTS_SHELL_H

#include "tests/support/gpu.h"

#include <criterion/criterion.h>
#include <jansson.h>
#include <string.h>

/* What the last command wrote to stdout and stderr, truncated to fit. */
extern char output[1 << 16];

/* A suite's .init and .fini. The first creates and enters the test's folder, and the second deletes
 * the folder. */
void shell_enter(void);
void shell_leave(void);
/* Returns whether the build under test has a sanitizer. */
bool is_sanitized(void);
/* Runs a command and captures its output. Returns the exit status, or 128 plus the number of the
 * signal that ended the shell. */
int shell(const char *command);

#define EXPECT_STATUS(command, status) \
    cr_assert_eq(shell(command), status, "%s\n%s", command, output)
#define EXPECT_OUTPUT(text) \
    cr_assert_not_null(strstr(output, text), "no \"%s\" in:\n%s", text, output)

/* Runs each case, which is a command and a text. The command must exit with status 2 and print
 * exactly one line, which must contain the text. */
void expect_usage_errors(const char *const cases[][2], size_t count);

/* Loads the JSON file at `path`, and returns the field `name` of the object `section`, or of the
 * top level if `section` is NULL. Returns NULL if the field is missing. The result is valid until
 * the next call. */
const json_t *report_field(const char *path, const char *section, const char *name);

#endif
