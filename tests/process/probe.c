/* Tests of the probe, the child process that checks whether the driver can offload, and of the
 * probe's cached result. */
#include "tests/process/shell.h"

#define OWN_CACHE "export TEST_OWN_CACHE=1 XDG_CACHE_HOME=$PWD/cache; "
#define JOB "sim -- $B/tests/job"

TestSuite(probe, .init = shell_enter, .fini = shell_leave);

static json_int_t reported(const char *section, const char *name) {
    return json_integer_value(report_field("r.json", section, name));
}

/* The test edits the cached result to say that the probe crashed on host memory, and the second run
 * must believe the file. */
Test(probe, its_result_is_kept_for_that_card_until_the_doctor_is_run) {
    EXPECT_STATUS(OWN_CACHE JOB "; sed -i '7,$s/^p/c/' cache/memshim/probes/* && " JOB, 7);
    EXPECT_OUTPUT("(it crashed; in Docker, try --cap-add SYS_NICE; this result is kept until");
    EXPECT_STATUS(OWN_CACHE "SIMGPU_DEVICES=2 CUDA_VISIBLE_DEVICES=1 " JOB, 7);
    cr_assert_gt(reported("stats", "bytes_to_host"), 0, "another card is probed anew");
    EXPECT_STATUS(OWN_CACHE "memshim doctor --simulate rtx4090 --time-limit 200 >/dev/null; " JOB,
                  7);
    cr_assert_gt(reported("stats", "bytes_to_host"), 0, "%s", output);
}

Test(probe, a_damaged_or_unwritable_cache_costs_only_another_probe) {
    static const char *const commands[] = {
        OWN_CACHE JOB "; for f in cache/memshim/probes/*; do head -c 20 $f >x; mv x $f; done; " JOB,
        OWN_CACHE "rm -r cache; touch cache; " JOB,
        OWN_CACHE "unset XDG_CACHE_HOME; XDG_CACHE_HOME= HOME= " JOB};
    for (size_t i = 0; i < COUNT(commands); i++) {
        EXPECT_STATUS(commands[i], 7);
        cr_assert_gt(reported("stats", "bytes_to_host"), 0, "%s", output);
    }
}

/* The sanitizers' SIGSEGV handlers are turned off, because they would turn the crash into an
 * ordinary exit. */
Test(probe, a_crash_of_the_driver_leaves_the_program_running) {
    EXPECT_STATUS(
        OWN_CACHE
        "export ASAN_OPTIONS=$ASAN_OPTIONS:handle_segv=0 TSAN_OPTIONS=$TSAN_OPTIONS:handle_segv=0; "
        "SIMGPU_DRIVER=12080 SIMGPU_NODES=crashes " JOB "; echo status $?; ls",
        0);
    EXPECT_OUTPUT("(it crashed;");
    EXPECT_OUTPUT("only observing");
    EXPECT_OUTPUT("status 7");
    cr_assert_null(strstr(output, "core"));
}

Test(probe, it_needs_no_child_signals_and_no_standard_input) {
    EXPECT_STATUS(OWN_CACHE "sim -- env --ignore-signal=CHLD $B/tests/job multiply <&-", 0);
    cr_assert_gt(reported("stats", "peak_host_bytes"), 0, "%s", output);
}

Test(probe, pages_are_larger_where_remaps_are_slow_beside_pcie) {
    static const struct {
        const char *figures;
        uint64_t page_bytes;
    } cases[] = {
        {"copy_gbps=25", 16 * MIB}, {"copy_gbps=50", 32 * MIB}, {"unmap.device_us=400", 32 * MIB}};
    for (size_t i = 0; i < 2 * COUNT(cases); i++) {
        setenv("SIMGPU_FIGURES", cases[i / 2].figures, 1);
        EXPECT_STATUS("sim --device-limit auto -- $B/tests/job", 7);
        cr_assert_eq(json_integer_value(report_field("r.json", "config", "page_size_bytes")),
                     cases[i / 2].page_bytes, "%s, run %zu", cases[i / 2].figures, i % 2);
    }
}
