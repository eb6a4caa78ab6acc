/* Tests of parsing the MEMSHIM_ variables, and of reading cgroup limits. */
#include "core/options/options.h"
#include "shim/process/host.h"

#include <criterion/criterion.h>
#include <criterion/redirect.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static struct options options;

static int read_one(const char *assignment) {
    return options_read(&options, (char *[]){(char *)assignment, NULL});
}

Test(options, sizes_are_read_as_people_type_them) {
    static const struct {
        const char *text;
        uint64_t bytes;
    } cases[] = {{"8GiB", 8 * GIB},
                 {"8 gib", 8 * GIB},
                 {"8G", 8 * GIB},
                 {"8GB", 8000000000},
                 {"1.5g", 1536 * MIB},
                 {"80%", 8 * GIB},
                 {" '8G' ", 8 * GIB},
                 {"\"8G\"\r", 8 * GIB},
                 {".5T", 512 * GIB},
                 {"80 %", 8 * GIB},
                 {"0", 0},
                 {"AUTO", 7},
                 {"", 7}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        char assignment[64];
        snprintf(assignment, sizeof assignment, "MEMSHIM_HOST_LIMIT=%s", cases[i].text);
        cr_assert_eq(read_one(assignment), 0, "%s", assignment);
        cr_assert_eq(size_resolve(options.host_limit, 10 * GIB, 7), cases[i].bytes, "%s",
                     assignment);
    }
}

Test(options, a_bad_value_keeps_the_default, .init = cr_redirect_stderr) {
    static const char *const bad[] = {"-1G",  "8X",     "1e9",          "0x10", "nan",  "G",
                                      "101%", "1.2.3g", "99999999999T", "8",    "8 G B"};
    for (size_t i = 0; i < COUNT(bad); i++) {
        char assignment[64];
        snprintf(assignment, sizeof assignment, "MEMSHIM_DEVICE_LIMIT=%s", bad[i]);
        cr_assert_eq(read_one(assignment), 1, "%s", assignment);
        cr_assert_eq(options.device_limit.kind, SIZE_AUTO);
    }
    cr_assert_eq(read_one("MEMSHIM_PAGE_SIZE=3MiB"), 1);
    cr_assert_eq(read_one("MEMSHIM_PAGE_SIZE=50%"), 1);
    cr_assert_eq(read_one("MEMSHIM_DEADLINE_MS=0"), 1);
    cr_assert_eq(read_one("MEMSHIM_REPORT=a%"), 1);
    cr_assert_str_eq(options.report, "memshim-%p.json");
}

Test(options, the_error_names_the_variable_and_what_is_accepted, .init = cr_redirect_stderr) {
    cr_assert_eq(read_one("MEMSHIM_POLICY=fast\n\033[0m"), 1);
    cr_assert_stderr_eq_str("memshim: MEMSHIM_POLICY=fast??[0m is not valid; expected predict, "
                            "lru, importance, spill\n");
}

Test(options, choices_ignore_case) {
    cr_assert_eq(read_one("MEMSHIM_POLICY=Importance"), 0);
    cr_assert_eq(options.policy, POLICY_IMPORTANCE);
    cr_assert_eq(options.mode, MODE_MANAGE);
}

Test(options, switches_are_read_as_people_type_them) {
    cr_assert_eq(options_read(&options, (char *[]){"MEMSHIM_REPORT=None", "MEMSHIM_TRACE=true",
                                                   "MEMSHIM_TENSORS=0", "MEMSHIM_MODE=on", NULL}),
                 0);
    cr_assert_str_eq(options.report, "off");
    cr_assert_str_eq(options.trace, "trace-memshim-%p.json");
    cr_assert(options.tensors == TENSORS_OFF && options.mode == MODE_MANAGE);
    cr_assert_eq(
        options_read(&options, (char *[]){"MEMSHIM_REPORT=ON", "MEMSHIM_TRACE=false", NULL}), 0);
    cr_assert_str_eq(options.report, "memshim-%p.json");
    cr_assert_str_eq(options.trace, "off");
}

static void write_file(const char *path, const char *text) {
    FILE *file = fopen(path, "w");
    cr_assert(file != NULL && fputs(text, file) >= 0 && fclose(file) == 0);
}

Test(host, the_tightest_cgroup_limit_counts) {
    char folder[] = "/tmp/memshim-test-XXXXXX";
    cr_assert(mkdtemp(folder) != NULL && chdir(folder) == 0);
    cr_assert(mkdir("a", 0700) == 0 && mkdir("a/b", 0700) == 0 && mkdir("memory", 0700) == 0);
    write_file("a/memory.max", "1000\n");
    write_file("a/memory.stat", "inactive_anon 7\nanon 300\nfile 500\nshmem 20\n");
    write_file("a/b/memory.max", "max\n");
    write_file("memory/memory.limit_in_bytes", "500\n");
    write_file("two", "0::/a/b\n");
    write_file("one", "3:cpu:/x\n4:memory:/docker/gone\n");
    cr_assert_eq(host_cgroup("two", ".").limit_bytes, 1000);
    cr_assert_eq(host_cgroup("two", ".").room_bytes, 680, "file pages can be reclaimed");
    cr_assert_eq(host_cgroup("one", ".").limit_bytes, 500);
    cr_assert_eq(host_cgroup("none", ".").limit_bytes, UINT64_MAX);
    static const char *const made[] = {"a/b/memory.max", "a/b", "a/memory.max",
                                       "a/memory.stat",  "a",   "memory/memory.limit_in_bytes",
                                       "memory",         "one", "two"};
    for (size_t i = 0; i < COUNT(made); i++) {
        remove(made[i]);
    }
    remove(folder);
}
