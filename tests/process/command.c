/* Tests of the memshim command, and of how the library behaves when it is preloaded into arbitrary
 * programs. */
#include "tests/process/shell.h"

#include <stdlib.h>
#include <unistd.h>

TestSuite(command, .init = shell_enter, .fini = shell_leave);

Test(command, bad_input_is_named_and_nothing_starts) {
    static const char *const cases[][2] = {
        {"MEMSHIM_POLICY=fast memshim run -- touch ran",
         "MEMSHIM_POLICY=fast is not valid; expected predict, lru"},
        {"MEMSHIM_LIMIT=1G memshim run -- touch ran", "MEMSHIM_LIMIT is not an option"},
        {"memshim run --device-limit=lots -- touch ran", "MEMSHIM_DEVICE_LIMIT=lots is not valid"},
        {"memshim run --fast -- touch ran", "--fast is not a flag"},
        {"memshim run --policy -- touch ran", "--policy needs a value"},
        {"memshim run --simulate gtx -- touch ran", "expected one of rtx4090, rtx5090, h100"},
        {"SIMGPU_MEMORY=big memshim run --simulate h100 -- touch ran",
         "SIMGPU_MEMORY=big is not valid"},
        {"memshim run --compute -- touch ran", "--compute needs a simulated GPU"},
        {"SIMGPU_DATA=0 memshim run --simulate h100 --compute -- touch ran",
         "SIMGPU_DATA=0 is not valid"},
        {"memshim run --", "run needs a command"},
        {"memshim walk", "'walk' is not a command"},
    };
    expect_usage_errors(cases, COUNT(cases));
    EXPECT_STATUS("test -e ran", 1);
    EXPECT_STATUS("memshim run -- ./missing", 127);
}

Test(command, the_bare_library_goes_on_with_the_default) {
    EXPECT_STATUS(
        "MEMSHIM_POLICY=fast MEMSHIM_REPORT=r.json SIMGPU_MEMORY=12MiB LD_LIBRARY_PATH=$B/simgpu "
        "LD_PRELOAD=\"$TEST_SANITIZER $B/libmemshim.so\" $B/tests/job",
        7);
    EXPECT_OUTPUT("MEMSHIM_POLICY=fast is not valid");
    cr_assert_str_eq(json_string_value(report_field("r.json", "config", "policy")), "predict");
}

Test(command, the_manuals_option_table_is_the_real_one) {
    EXPECT_STATUS("memshim options --markdown >table && grep '^|' \"$TEST_SOURCE/docs/options.md\" "
                  "| diff table -",
                  0);
    EXPECT_STATUS("memshim options", 0);
    EXPECT_OUTPUT("MEMSHIM_DEVICE_LIMIT, --device-limit");
}

/* Another project met this case: see sglang's issue 36533. */
Test(command, programs_that_never_use_cuda_are_untouched) {
    if (is_sanitized()) {
        cr_skip_test("the shell and the compiler are not built with the sanitizer");
    }
    EXPECT_STATUS("MEMSHIM_TYPO=1 LD_PRELOAD=$B/libmemshim.so sh -c 'echo \"int x;\" | cc "
                  "-fsyntax-only -x c - && ls -A'",
                  0);
    cr_assert_str_empty(output);
}

/* Another project met this case: see HAMi's issue 2903. */
Test(command, other_preloads_chain_as_without_the_shim) {
    EXPECT_STATUS("LD_PRELOAD=$B/tests/chained.so sim -- $B/tests/job", 7);
    EXPECT_OUTPUT("libc.so.6");
    EXPECT_STATUS("LD_LIBRARY_PATH=$B/simgpu LD_PRELOAD=\"$TEST_SANITIZER $B/libmemshim.so "
                  "$B/tests/chained.so\" $B/tests/job",
                  7);
    EXPECT_OUTPUT("libc.so.6");
}

Test(command, a_preload_that_goes_round_the_shim_is_named) {
    EXPECT_STATUS("LD_PRELOAD=$B/tests/forwarder.so sim -- $B/tests/job", 7);
    cr_assert_eq(json_array_size(report_field("r.json", NULL, "warnings")), 0);
    cr_assert_gt(json_integer_value(report_field("r.json", "stats", "bytes_to_host")), 0);
    EXPECT_STATUS("LD_PRELOAD=$B/tests/usurper.so sim -- $B/tests/job", 7);
    EXPECT_OUTPUT("usurper.so is loaded before memshim");
    cr_assert_eq(json_integer_value(report_field("r.json", "stats", "bytes_to_host")), 0);
    EXPECT_STATUS("memshim report r.json", 0);
    EXPECT_OUTPUT("Warning\n  usurper.so");
}

Test(command, a_size_with_no_unit_is_warned_of_once) {
    EXPECT_STATUS("sim --host-limit 64 -- $B/tests/job 2>&1 | grep 'no unit'", 0);
    cr_assert_str_eq(output, "memshim: MEMSHIM_HOST_LIMIT=64 has no unit, so it means only 64 B; "
                             "for gibibytes write 64GiB\n");
}

/* Another project met this case: see HAMi-core's pull request 215. */
Test(command, the_library_can_be_moved_and_renamed) {
    EXPECT_STATUS("cp $B/libmemshim.so other.so && SIMGPU_MEMORY=12MiB LD_LIBRARY_PATH=$B/simgpu "
                  "LD_PRELOAD=\"$TEST_SANITIZER $PWD/other.so\" $B/tests/job",
                  7);
    EXPECT_STATUS("mkdir 'a b' && cp -r $B/memshim $B/libmemshim.so $B/simgpu 'a b' && M='a "
                  "b/memshim' sim -- $B/tests/job",
                  7);
    EXPECT_OUTPUT("peak 16.0 MiB allocated");
}

/* Other projects met this case: see HAMi-core's issue 174 and nvshare's issue 26. */
Test(command, the_library_needs_only_a_libc_of_the_stated_age) {
    if (is_sanitized()) {
        cr_skip_test("a sanitized library also needs the sanitizer's runtime");
    }
    EXPECT_STATUS("readelf -d $B/libmemshim.so | grep NEEDED | grep -v -e libc.so -e ld-linux", 1);
    EXPECT_STATUS("readelf -V $B/libmemshim.so | grep -o 'GLIBC_[A-Z0-9.]*' | sed s/GLIBC_// | "
                  "sort -V | tail -1",
                  0);
    char floor[16] = "";
    cr_assert(confstr(_CS_GNU_LIBC_VERSION, floor, sizeof floor) > 0);
    /* From glibc 2.38 on, the headers redirect strtol and related functions to newer symbols. */
    cr_assert_leq(strverscmp(output, strverscmp(floor, "glibc 2.38") < 0 ? "2.34\n" : "2.38\n"), 0,
                  "needs %s", output);
    EXPECT_STATUS(
        "nm -D --defined-only $B/libmemshim.so | grep -vE ' "
        "(cu[A-Z]|cublas|nccl|cudnn(Backend|BatchNorm|RNN)|nvmlDeviceGetMemoryInfo|memshim_|"
        "dlsym$|dlopen$|_[eE]xit$|_"
        "ZN3c1027report)'",
        1);
}

Test(command, every_entry_point_in_cuda_h_is_hooked_or_known_to_be_harmless) {
    EXPECT_STATUS("{ cc -E -P -D__CUDA_API_VERSION_INTERNAL -x c \"$TEST_CUDA_INCLUDE/cuda.h\"; "
                  "echo CUresult cuProfilerStart CUresult cuProfilerStop; } | tr '\\n' ' ' | "
                  "grep -oE 'CUresult +cu[A-Za-z0-9]+' | awk '{print $2}' | sort -u >declared && "
                  "test $(wc -l <declared) -gt 400 && "
                  "{ nm -D --defined-only $B/libmemshim.so; cat "
                  "\"$TEST_SOURCE/shim/hooks/harmless.inc\"; } | "
                  "grep -oE '\\bcu[A-Z][A-Za-z0-9]+' | sort -u | comm -23 declared -",
                  0);
    cr_assert_str_empty(output, "not classified:\n%s", output);
}

Test(command, nvccs_static_runtime_gets_the_shims_wrappers) {
    EXPECT_STATUS("sim -- $B/tests/static_runtime", 0);
    EXPECT_OUTPUT("cuMemAlloc_v2 in libmemshim.so");
    EXPECT_OUTPUT("cuLaunchKernel in libmemshim.so");
    EXPECT_OUTPUT("cuLaunchKernel_ptsz in libmemshim.so");
    EXPECT_OUTPUT("cuCtxSynchronize_v2 in libmemshim.so");
    EXPECT_OUTPUT("cuDeviceGetName in libcuda.so.1");
    EXPECT_STATUS("sim --mode off -- $B/tests/static_runtime", 0);
    EXPECT_OUTPUT("cuMemAlloc_v2 in libcuda.so.1");
}

Test(command, a_link_to_an_unknown_entry_point_stops_all_moves) {
    EXPECT_STATUS("SIMGPU_DRIVER=13990 sim -- $B/tests/future", 0);
    EXPECT_OUTPUT("links to cuStreamFutureFill");
    cr_assert_eq(json_integer_value(report_field("r.json", "stats", "bytes_to_host")), 0);
}

Test(command, nccls_buffers_and_those_registered_with_it_never_move) {
    EXPECT_STATUS("sim -- $B/tests/job nccl", 0);
    cr_assert_eq(json_integer_value(report_field("r.json", "stats", "peak_unmanaged_bytes")),
                 4 * MIB);
    cr_assert_eq(json_integer_value(report_field("r.json", "stats", "peak_device_bytes")), 8 * MIB);
}

Test(command, memshims_threads_do_not_keep_the_process_alive) {
#if defined(__SANITIZE_THREAD__)
    cr_skip_test("ThreadSanitizer's own thread keeps the process alive");
#endif
    EXPECT_STATUS("sim -- timeout -s KILL 60 $B/tests/job pthread_exit", 0);
}

/* Another project met this case: see torch_memory_saver's issue 36. */
Test(command, writes_through_legacy_ipc_show_both_ways) {
    EXPECT_STATUS("sim -- $B/tests/job share", 0);
}

Test(command, another_user_cannot_open_the_handle) {
    if (geteuid() != 0) {
        cr_skip_test("only root can become another user");
    }
    EXPECT_STATUS("sim -- $B/tests/job share-with-nobody", 7);
}

Test(command, a_profiler_that_calls_back_into_the_shim_holds_nothing_up) {
    EXPECT_STATUS("sim -- sh -c 'LD_PRELOAD=$LD_PRELOAD:$B/tests/profiler.so exec $B/tests/job'",
                  7);
    EXPECT_OUTPUT("calls the driver from inside memshim's own calls");
    cr_assert_null(strstr(output, "deadline"), "%s", output);
    cr_assert_gt(json_integer_value(report_field("r.json", "stats", "bytes_to_host")), 0);
}

Test(command, a_call_from_cublas_into_cublaslt_is_unbounded) {
    EXPECT_STATUS("sim -- $B/tests/job multiply", 0);
    cr_assert_eq(json_array_size(report_field("r.json", "overlap", "blocked_by")), 0);
    EXPECT_STATUS("sim -- $B/tests/job multiply-in-cublas", 0);
    cr_assert_eq(json_array_size(report_field("r.json", "overlap", "blocked_by")), 1);
}
