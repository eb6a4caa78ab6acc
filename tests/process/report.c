/* Tests of the report and the trace: their contents, and that they are written however the process
 * ends. */
#include "tests/process/shell.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

TestSuite(report, .init = shell_enter, .fini = shell_leave);

static json_int_t stat_of(const char *name) {
    const json_t *field = report_field("r.json", "stats", name);
    cr_assert(json_is_integer(field), "%s", name);
    return json_integer_value(field);
}

Test(report, says_what_happened) {
    EXPECT_STATUS("sim -- $B/tests/job", 7);
    EXPECT_OUTPUT("memshim: peak 16.0 MiB allocated; at most 8.0 MiB on the device");
    cr_assert_eq(stat_of("peak_allocated_bytes"), 16 * MIB);
    cr_assert_eq(stat_of("peak_device_bytes"), 8 * MIB);
    cr_assert_geq(stat_of("peak_host_bytes"), 8 * MIB);
    cr_assert_geq(stat_of("bytes_to_host"), 8 * MIB);
    cr_assert(json_is_null(report_field("r.json", "stats", "peak_tensor_bytes")));
    cr_assert(json_is_true(report_field("r.json", NULL, "simulated")));
    cr_assert_eq(json_integer_value(report_field("r.json", "cache", "max_size_bytes")), 8 * MIB);
    const json_t *first = json_array_get(report_field("r.json", "overlap", "blocked_by"), 0);
    cr_assert_str_eq(json_string_value(json_object_get(first, "kernel")), MIX);
}

Test(report, observe_reports_and_off_does_not) {
    EXPECT_STATUS("sim --mode off --log quiet -- $B/tests/job; ls", 0);
    cr_assert_str_empty(output);
    EXPECT_STATUS("sim --mode observe -- $B/tests/job", 7);
    cr_assert_eq(stat_of("peak_device_bytes"), 16 * MIB);
    cr_assert(json_is_null(report_field("r.json", NULL, "cache")));
}

static void expect_report_after(const char *how, int status) {
    char command[128];
    snprintf(command, sizeof command, "rm -f r.json; sim -- $B/tests/job %s", how);
    EXPECT_STATUS(command, status);
    cr_assert_eq(stat_of("peak_allocated_bytes"), 16 * MIB, "%s", how);
    cr_assert_eq(json_is_true(report_field("r.json", NULL, "finished")), status < 128, "%s", how);
}

Test(report, is_written_on_exit_and_on_signals_and_the_status_stays_the_programs) {
    expect_report_after("exit", 7);
    expect_report_after("term", 128 + SIGTERM);
    expect_report_after("int", 128 + SIGINT);
}

Test(report, is_written_on_an_immediate_exit_even_from_the_programs_own_handler) {
    if (is_sanitized()) {
        cr_skip_test("the sanitizer's own _exit comes before the shim's");
    }
    expect_report_after("_exit", 7);
    expect_report_after("handler", 7);
}

Test(report, a_killed_job_leaves_a_recent_one) {
    expect_report_after("kill", 128 + SIGKILL);
    EXPECT_STATUS("memshim report r.json", 0);
    EXPECT_OUTPUT("UNFINISHED: the job was killed or is still running");
}

/* The job forks both before and after cuInit. Another project met this case: see HAMi-core's pull
 * request 199. */
Test(report, children_write_none_and_ranks_write_their_own) {
    EXPECT_STATUS("RANK=3 sim --log quiet --report '%r-100%%-%p.json' -- $B/tests/job; ls | tr -d "
                  "'\\n' | grep -xE '3-100%-[0-9]+.json'",
                  0);
}

Test(report, an_unwritable_path_or_a_full_disk_costs_one_line) {
    static const char *const commands[] = {
        "sim --log quiet --report missing/r.json -- $B/tests/job",
        "sim --log quiet --report /dev/full -- $B/tests/job"};
    for (size_t i = 0; i < COUNT(commands); i++) {
        EXPECT_STATUS(commands[i], 7);
        EXPECT_OUTPUT("cannot write the report");
        cr_assert_eq(strchr(output, '\n')[1], '\0', "more than one line: %s", output);
    }
}

/* The old file is replaced and never overwritten in place, so a reader sees either the whole old
 * report or the whole new one. */
Test(report, is_written_atomically) {
    EXPECT_STATUS("echo old >r.json; ln r.json reader; sim -- $B/tests/job; test $(cat reader) = "
                  "old && test $(ls | wc -l) = 2",
                  0);
    cr_assert_eq(stat_of("peak_allocated_bytes"), 16 * MIB);
}

static void expect_fields_kept(json_t *sample, const json_t *now) {
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach(sample, key, value) {
        const json_t *current = json_object_get(now, key);
        cr_assert(current != NULL && (json_typeof(current) == json_typeof(value) ||
                                      json_is_null(value) || json_is_null(current)),
                  "%s", key);
        expect_fields_kept(json_is_null(current) ? NULL : value, current);
    }
}

Test(report, keeps_every_field_of_format_1) {
    char path[4096];
    snprintf(path, sizeof path, "%s/tests/formats/report-v1.json", getenv("TEST_SOURCE"));
    EXPECT_STATUS("sim -- $B/tests/job", 7);
    json_t *sample = json_load_file(path, 0, NULL);
    json_t *now = json_load_file("r.json", 0, NULL);
    cr_assert_eq(json_integer_value(json_object_get(sample, "schema_version")), 1);
    expect_fields_kept(sample, now);
    json_decref(sample);
    json_decref(now);
}

Test(report, without_tensor_events_says_what_is_coarser_and_gives_native_sites) {
    EXPECT_STATUS("sim -- $B/tests/job; memshim report r.json", 0);
    EXPECT_OUTPUT("There were no tensor events");
    EXPECT_OUTPUT("8.0 MiB  unclassified  job+0x");
    cr_assert(json_is_null(report_field("r.json", "roles", "gradient_bytes")));
    cr_assert(json_is_null(report_field("r.json", "roles", "kind")));
}

Test(report, says_which_budget_ran_out) {
    static const char *const cases[][2] = {
        {"sim --host-limit 2MiB -- $B/tests/job", "host_limit"},
        {"sim -- $B/tests/job unpinnable", "host_memory"},
        {"SIMGPU_MEMORY=12MiB sim --mode observe -- $B/tests/job", "device"}};
    for (size_t i = 0; i < COUNT(cases); i++) {
        shell(cases[i][0]);
        EXPECT_OUTPUT("out of memory: 8.0 MiB was asked for");
        EXPECT_OUTPUT("8.0 MiB was held");
        cr_assert_str_eq(json_string_value(report_field("r.json", "out_of_memory", "budget")),
                         cases[i][1]);
    }
}

/* The simulated PCIe link carries 25 GB/s, which the shim can learn only by timing copies. */
Test(report, times_the_link_on_the_gpus_clock) {
    EXPECT_STATUS("sim -- $B/tests/job", 7);
    double rate =
        json_number_value(report_field("r.json", "offload_cost", "link_bytes_per_second"));
    cr_assert(rate > 23e9 && rate < 25.1e9, "%g", rate);
    cr_assert(json_is_true(report_field("r.json", "offload_cost", "pcie_bound")));
}

static json_int_t bytes_traced(const char *path, const char *name) {
    json_int_t bytes = 0;
    size_t i = 0;
    const json_t *event = NULL;
    cr_assert_eq(json_integer_value(report_field(path, "otherData", "memshim_trace_version")), 1);
    const json_t *events = report_field(path, NULL, "traceEvents");
    json_array_foreach(events, i, event) {
        cr_assert(json_is_number(json_object_get(event, "ts")) &&
                  json_is_integer(json_object_get(event, "pid")));
        if (strcmp(json_string_value(json_object_get(event, "name")), name) == 0) {
            bytes += json_integer_value(json_object_get(json_object_get(event, "args"), "bytes"));
        }
    }
    return bytes;
}

Test(report, the_trace_holds_every_move_and_is_whole_after_a_signal) {
    EXPECT_STATUS("sim --trace t.json -- $B/tests/job", 7);
    cr_assert_eq(bytes_traced("t.json", "to host"), stat_of("bytes_to_host"));
    EXPECT_STATUS("sim --trace t.json -- $B/tests/job term", 128 + SIGTERM);
    cr_assert_gt(bytes_traced("t.json", "to device"), 0);
    EXPECT_STATUS("cp \"$TEST_SOURCE/tests/formats/trace-v1.json\" t.json", 0);
    cr_assert_gt(bytes_traced("t.json", "to host"), 0);
    EXPECT_STATUS("sim --trace missing/t.json -- $B/tests/job", 7);
    EXPECT_OUTPUT("cannot write the trace");
}

Test(report, a_closed_pipe_does_not_end_the_program) {
    EXPECT_STATUS(
        "mkfifo pipe && exec 3<>pipe 4>pipe 3<&- && sim --log quiet --report /dev/fd/4 -- env "
        "MEMSHIM_LOG=debug $B/tests/job 2>&4",
        7);
}

Test(report, nor_does_a_limit_on_file_sizes_and_the_trace_still_opens) {
    static const char *const limits[] = {"150", "1000", "2000"};
    for (size_t i = 0; i < COUNT(limits); i++) {
        char command[256];
        snprintf(command, sizeof command, "sim --trace t.json -- prlimit --fsize=%s $B/tests/job",
                 limits[i]);
        EXPECT_STATUS(command, 7);
        EXPECT_OUTPUT("cannot write the trace");
        cr_assert(json_is_array(report_field("t.json", NULL, "traceEvents")), "%s", limits[i]);
    }
    cr_assert_gt(bytes_traced("t.json", "to host"), 0);
    EXPECT_STATUS("sim --trace t.json -- prlimit --fsize=10 $B/tests/job; test -e t.json", 1);
}
