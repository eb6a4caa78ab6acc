/* Tests of `memshim doctor`, on simulated cards that can offload and on cards that cannot. */
#include "simgpu_profiles.h"
#include "tests/process/shell.h"

#include <math.h>
#include <stdlib.h>

#define DOCTOR "memshim doctor --simulate h100 --time-limit 200"

TestSuite(doctor, .init = shell_enter, .fini = shell_leave);

Test(doctor, measures_the_card_that_simgpu_models_and_saves_a_profile_that_runs) {
    EXPECT_STATUS("SIMGPU_DEVICES=2 SIMGPU_PEERS=0 " DOCTOR, 0);
    EXPECT_OUTPUT("simgpu h100: 80.0 GiB");
    EXPECT_OUTPUT("of RAM");
    EXPECT_OUTPUT("Verdict (simulated): memshim can offload on this GPU.");
    const char *skipped = strstr(output, "skipped");
    cr_assert(strstr(output, "FAILED") == NULL && strstr(output, "not tried") == NULL &&
                  skipped != NULL && skipped > strstr(output, "and a profiler") &&
                  strstr(skipped + 1, "skipped") == NULL,
              "simgpu has no CUPTI, and nothing else is left out:\n%s", output);
    const struct simgpu_figure *figure = NULL;
    for (size_t i = 0; (figure = simgpu_figure_at(i)) != NULL; i++) {
        double modelled = 0;
        memcpy(&modelled, (const char *)simgpu_profile_find("h100") + figure->offset,
               sizeof modelled);
        double found = json_number_value(report_field("gpu-profile.json", "figures", figure->name));
        cr_assert_leq(fabs(found - modelled), 0.07 * modelled + 0.1, "%s is %g", figure->name,
                      found);
    }
    EXPECT_STATUS("sed -i 's/\"copy_gbps\": [0-9.]*/\"copy_gbps\": 5/; "
                  "/_share/s/: [0-9.]*/: 1/' gpu-profile.json; "
                  "sim --simulate gpu-profile.json -- $B/tests/job",
                  7);
    double rate =
        json_number_value(report_field("r.json", "offload_cost", "link_bytes_per_second"));
    cr_assert(rate > 4.8e9 && rate < 5.1e9, "%g", rate);
}

static void expect_shares(double to_device, double to_host) {
    const char *path = "gpu-profile.json";
    cr_assert_float_eq(json_number_value(report_field(path, "figures", "duplex_share_to_device")),
                       to_device, 0.02);
    cr_assert_float_eq(json_number_value(report_field(path, "figures", "duplex_share_to_host")),
                       to_host, 0.02);
}

Test(doctor, a_profile_with_no_duplex_share_is_modelled_as_when_it_was_saved) {
    EXPECT_STATUS(
        "memshim doctor --time-limit 200 --simulate \"$TEST_SOURCE/tests/formats/profile-v1.json\"",
        0);
    expect_shares(0.85, 0.85);
}

Test(doctor, measures_the_share_of_each_direction_that_a_saved_profile_gives) {
    EXPECT_STATUS("memshim doctor --time-limit 200 --simulate "
                  "\"$TEST_SOURCE/tests/formats/profile-v1-two-shares.json\"",
                  0);
    expect_shares(0.55, 0.95);
}

Test(doctor, names_each_failure_with_its_fix) {
    EXPECT_STATUS("SIMGPU_HOST_FRAMES=0 " DOCTOR "; echo status $?; ls", 0);
    EXPECT_OUTPUT("FAILED: the driver cannot back device addresses with host memory "
                  "(CUDA_ERROR_NOT_SUPPORTED");
    EXPECT_OUTPUT("SYS_NICE");
    EXPECT_OUTPUT("status 1");
    cr_assert_null(strstr(output, "gpu-profile.json"));
    EXPECT_STATUS("SIMGPU_HOST_TMA=0 SIMGPU_REMAP_DRAINS=1 SIMGPU_DRIVER=12020 " DOCTOR, 1);
    EXPECT_OUTPUT("- Failed: TMA loads");
    EXPECT_OUTPUT("the move waited for a kernel");
    EXPECT_OUTPUT("MEMSHIM_OVERLAP=off");
    EXPECT_OUTPUT("CUDA 12.4 or newer");
}

Test(doctor, outlives_a_check_that_hangs_or_crashes) {
    if (is_sanitized()) {
        cr_skip_test("a sanitized probe is too slow for a short time limit");
    }
    EXPECT_STATUS(
        "LD_PRELOAD=$B/tests/stuck.so memshim doctor --simulate h100 --time-limit 3 --json >d.json",
        0);
    EXPECT_OUTPUT("not tried: it did not end within 3 s");
    EXPECT_OUTPUT("FAILED: it crashed: Killed");
    cr_assert_not_null(
        strstr(json_string_value(report_field("d.json", NULL, "verdict")), "with the limits"));
}

Test(doctor, does_not_count_the_time_that_cuda_takes_to_start) {
    if (is_sanitized()) {
        cr_skip_test("a sanitized probe is too slow for a short time limit");
    }
    EXPECT_STATUS(
        "SIMGPU_START_MS=2200 memshim doctor --simulate h100 --time-limit 2 | grep -m1 host-backed",
        0);
    EXPECT_OUTPUT(" ok\n");
}

Test(doctor, gives_no_verdict_on_what_it_had_no_time_for) {
    EXPECT_STATUS("memshim doctor --simulate h100 --time-limit 0.000001", 1);
    EXPECT_OUTPUT("not tried");
    EXPECT_OUTPUT("it is not known whether memshim can offload");
    cr_assert_null(strstr(output, "FAILED"), "%s", output);
}

/* This test runs $M directly, with no sanitizer preloaded, because a sanitizer crashes the shell
 * script that stands in for Python. */
Test(doctor, finds_the_libraries_that_pip_installed) {
    EXPECT_STATUS(
        "mkdir -p site/nvidia/cublas/lib && touch site/nvidia/cublas/lib/libcublas.so.12 && "
        "printf '#!/bin/sh\\necho /nowhere; echo %s/site' $PWD >python && chmod +x python && "
        "PYTHON=./python $M doctor --simulate h100 --time-limit 0.000001 --json >d.json",
        1);
    cr_assert_not_null(strstr(json_string_value(report_field("d.json", "machine", "cublas")),
                              "/site/nvidia/cublas/lib/libcublas.so.12"));
}

Test(doctor, says_whether_a_profiler_calls_back_into_the_library) {
    EXPECT_STATUS(
        "sim -- sh -c 'LD_PRELOAD=$LD_PRELOAD:$B/tests/profiler.so exec $B/doctor/probe profiler'",
        0);
    EXPECT_OUTPUT("calls the driver from inside");
}

/* simgpu's PTX interpreter may accept code that a real driver would refuse, so the test asks
 * ptxas. */
Test(doctor, nvidias_assembler_accepts_all_the_ptx_that_is_written_by_hand) {
    EXPECT_STATUS(
        "LD_PRELOAD=$B/tests/ptx_saver.so " DOCTOR " >/dev/null && test $(ls *.ptx | wc -l) = 7 && "
        "for f in *.ptx; do for card in 75 80 89 90 100 120; do grep -q \"sm_90\" $f && card=90; "
        "\"$TEST_CUDA_INCLUDE/../bin/ptxas\" -arch=sm_$card -o out $f || exit; done; done",
        0);
}

/* For sm_120, ptxas turns some TMA loads into a system call, for which the driver sets aside
 * gigabytes of memory. */
Test(doctor, on_blackwell_the_probes_tma_makes_no_system_call) {
    EXPECT_STATUS("TEST_OWN_CACHE=1 XDG_CACHE_HOME=/dev/null LD_PRELOAD=$B/tests/ptx_saver.so "
                  "memshim doctor --simulate rtx5090 --time-limit 200 >/dev/null && "
                  "\"$TEST_CUDA_INCLUDE/../bin/ptxas\" -arch=sm_120 -o out $(grep -l cp.async.bulk "
                  "*.ptx | head -1) && ! grep -q syscall out",
                  0);
}

Test(doctor, with_no_gpu_points_to_the_simulator) {
    EXPECT_STATUS("SIMGPU_DEVICES=0 " DOCTOR, 1);
    EXPECT_OUTPUT("No usable GPU was found: cuInit gave CUDA_ERROR_NO_DEVICE");
    EXPECT_OUTPUT("--simulate rtx4090");
}

Test(doctor, bad_flags_and_profiles_are_named) {
    static const char *const cases[][2] = {
        {"memshim doctor --fast", "--fast is not a flag"},
        {"memshim doctor --time-limit soon", "--time-limit takes seconds"},
        {"echo '{}' >p.json; memshim run --simulate p.json -- true", "p.json is not a profile"},
        {"sed 's/_version\": 1/_version\": 2/' $P >p.json; memshim run --simulate p.json -- true",
         "from a newer memshim"},
        {"sed 's/\"tflops\": /&-/' $P >p.json; memshim run --simulate p.json -- true",
         "p.json: expected the figure tflops"},
        {"SIMGPU_FIGURES=speed=9 memshim run --simulate h100 -- true",
         "SIMGPU_FIGURES=speed=9 is not valid"},
    };
    EXPECT_STATUS("cp \"$TEST_SOURCE/tests/formats/profile-v1.json\" saved.json; sim --simulate "
                  "saved.json -- $B/tests/job",
                  7);
    setenv("P", "saved.json", 1);
    expect_usage_errors(cases, COUNT(cases));
}

/* A real driver has none of simgpu's symbols or symbol versions. */
Test(doctor, programs_for_a_real_gpu_need_nothing_of_simgpu) {
    EXPECT_STATUS("cd $B && for f in doctor/probe examples/trainer tests/portable_scenarios "
                  "tests/portable_property; do "
                  "readelf -dV $f && nm -Du $f || echo simgpu; done | grep -i simgpu",
                  1);
}
