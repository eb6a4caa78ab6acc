/* Runs shell commands in a folder of the test's own. In them, $B is the build folder, `memshim`
 * is the command, and `sim` runs it on a simulated card with a limit of 8 MiB, reporting to r.json.
 */
#ifndef MEMSHIM_TESTS_SHELL_H
#define MEMSHIM_TESTS_SHELL_H

#include "tests/support/gpu.h"

#include <criterion/criterion.h>
#include <jansson.h>
#include <string.h>

/* What the last command wrote to stdout and stderr. */
extern char output[1 << 16];

void shell_enter(void);
void shell_leave(void);
bool is_sanitized(void);
/* Returns the exit status, or 128 plus the signal's number. */
int shell(const char *command);

#define EXPECT_STATUS(command, status) \
    cr_assert_eq(shell(command), status, "%s\n%s", command, output)
#define EXPECT_OUTPUT(text) \
    cr_assert_not_null(strstr(output, text), "no \"%s\" in:\n%s", text, output)

/* Each command must exit with status 2 and one line that holds its text. */
void expect_usage_errors(const char *const cases[][2], size_t count);

/* A field of a report, or NULL. It is good until the next call. */
const json_t *report_field(const char *path, const char *section, const char *name);

#endif
