/* Tests of safety rule 10 with plugins that could call the driver directly and bypass the shim,
 * through RTLD_DEEPBIND or RTLD_NEXT. */
#include "tests/scenarios/scenario.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static CUdeviceptr buffer;

static void set_up(void) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    cr_skip_test("the sanitizers refuse RTLD_DEEPBIND");
#endif
    cr_redirect_stderr();
    gpu_start(SMALL "MEMSHIM_POLICY=lru");
    buffer = gpu_alloc(2 * LIMIT);
}

TestSuite(plugins, .init = set_up);

/* Loads a plugin, has it fill the buffer, and returns whether pages still move afterwards. Half of
 * the buffer is on the host and unmapped, so a direct driver call fails unless the shim has mapped
 * those pages. */
static bool still_pages_after(const char *path, int flags, void *handle) {
    void *plugin = dlopen(build_path(path), flags);
    CUresult (*fill)(CUdeviceptr, size_t, uint32_t, void *) = dlsym(plugin, "plugin_fill");
    OK(fill(buffer, 2 * LIMIT, 5, handle));
    cr_assert(gpu_holds(buffer, 2 * LIMIT, 5));
    uint64_t unmaps = simgpu_stats().unmaps;
    push_everything_out();
    return simgpu_stats().unmaps > unmaps;
}

Test(plugins, an_ordinary_one_changes_nothing) {
    cr_assert(still_pages_after("tests/plugin.so", RTLD_NOW, NULL));
    cr_assert(still_pages_after("tests/finding_plugin.so", RTLD_NOW, NULL));
    expect_said(NULL);
}

Test(plugins, one_that_is_bound_to_the_driver_is_named_and_pages_stop_moving) {
    cr_assert_not(still_pages_after("tests/plugin.so", RTLD_NOW | RTLD_DEEPBIND, NULL));
    expect_said("plugin.so was loaded with RTLD_DEEPBIND");
}

Test(plugins, so_is_one_that_would_look_the_driver_up) {
    cr_assert_not(still_pages_after("tests/finding_plugin.so", RTLD_NOW | RTLD_DEEPBIND, NULL));
    expect_said("finding_plugin.so was loaded with RTLD_DEEPBIND");
}

Test(plugins, one_that_is_not_bound_yet_is_bound_to_the_shim) {
    cr_assert(still_pages_after("tests/plugin.so", RTLD_LAZY | RTLD_DEEPBIND, NULL));
    cr_assert(still_pages_after("tests/finding_plugin.so", RTLD_LAZY | RTLD_DEEPBIND, NULL));
    expect_said(NULL);
}

Test(plugins, rtld_next_does_not_bypass_the_shim) {
    cr_assert(still_pages_after("tests/finding_plugin.so", RTLD_NOW, RTLD_NEXT));
    expect_said(NULL);
}

static void load_one_that_fills_at_once(const char *path, int flags) {
    char address[32];
    snprintf(address, sizeof address, "%llu", buffer);
    setenv("PLUGIN_FILLS", address, 1);
    cr_assert_not_null(dlopen(build_path(path), flags));
    cr_assert(gpu_holds(buffer, 2 * LIMIT, 5));
    expect_said("plugin.so was loaded with RTLD_DEEPBIND");
}

Test(plugins, one_that_calls_the_driver_from_its_constructor_finds_every_page_mapped) {
    load_one_that_fills_at_once("tests/plugin.so", RTLD_NOW | RTLD_DEEPBIND);
}

Test(plugins, so_does_one_that_binds_itself_there) {
    load_one_that_fills_at_once("tests/finding_plugin.so", RTLD_LAZY | RTLD_DEEPBIND);
}

static void *load_nothing(void *unused) {
    return dlopen("no-such-library.so", RTLD_NOW | RTLD_DEEPBIND) ?: unused;
}

Test(plugins, a_load_that_fails_in_another_thread_stops_moves_only_for_a_moment) {
    pthread_t loader;
    pthread_create(&loader, NULL, load_nothing, NULL);
    pthread_join(loader, NULL);
    usleep(1100000);
    cr_assert(still_pages_after("tests/plugin.so", RTLD_NOW, NULL));
    expect_said(NULL);
}

/* Loads a plugin that bypasses the hooks, and looks nothing up in it. Only the program's next work
 * can then make the shim examine the plugin. */
static void load_without_a_lookup(void) {
    cr_assert_not_null(dlopen(build_path("tests/plugin.so"), RTLD_NOW | RTLD_DEEPBIND));
}

Test(plugins, a_graph_launch_checks_new_libraries) {
    CUstream stream = gpu_stream();
    CUgraph graph = NULL;
    CUgraphExec exec = NULL;
    OK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(cuMemsetD32Async(buffer, 5, 1, stream));
    OK(cuStreamEndCapture(stream, &graph));
    OK(cuGraphInstantiateWithFlags(&exec, graph, 0));
    load_without_a_lookup();
    OK(cuGraphLaunch(exec, stream));
    expect_said("plugin.so was loaded with RTLD_DEEPBIND");
}

Test(plugins, a_batch_of_copies_checks_new_libraries) {
    skip_without_batched_copies();
    CUstream stream = gpu_stream();
    load_without_a_lookup();
    OK(cuMemcpyBatchAsync_v2(
        &(CUdeviceptr){buffer}, &(CUdeviceptr){buffer + 8}, &(size_t){8}, 1,
        &(CUmemcpyAttributes){.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM}, &(size_t){0}, 1,
        stream));
    expect_said("plugin.so was loaded with RTLD_DEEPBIND");
}

/* simgpu lacks this call, so the test uses a page on the host, which the shim copies itself. */
Test(plugins, a_batch_of_3d_copies_checks_new_libraries) {
    skip_without_batched_copies();
    CUstream stream = gpu_stream();
    CUdeviceptr on_host = buffer + 2 * LIMIT - PAGE;
    CUDA_MEMCPY3D_BATCH_OP copy = {
        .src = {CU_MEMCPY_OPERAND_TYPE_POINTER, {.ptr = {.ptr = on_host + 8}}},
        .dst = {CU_MEMCPY_OPERAND_TYPE_POINTER, {.ptr = {.ptr = on_host}}},
        .extent = {8, 1, 1},
        .srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM};
    load_without_a_lookup();
    OK(cuMemcpy3DBatchAsync_v2(1, &copy, 0, stream));
    expect_said("plugin.so was loaded with RTLD_DEEPBIND");
}
