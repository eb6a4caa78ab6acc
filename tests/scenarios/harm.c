/* Tests that memshim neither breaks nor disturbs a program that works without it. */
#include "tests/scenarios/scenario.h"

#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>

Test(harm, a_driver_that_is_not_ready_to_set_access_costs_only_time) {
    gpu_start(SMALL "MEMSHIM_POLICY=lru");
    CUdeviceptr buffer = gpu_filled(LIMIT, 3);
    push_everything_out();
    simgpu_fail("cuMemSetAccess", 0, 12, CUDA_ERROR_NOT_READY);
    OK(gpu_add(MIX, buffer, LIMIT, 1, NULL));
    cr_assert_eq(simgpu_stats().injected_failures, 12);
    cr_assert(gpu_holds(buffer, LIMIT, 4));
}

Test(harm, a_program_that_takes_what_is_free_is_told_the_drivers_figures_and_pins_nothing) {
    gpu_start("SIMGPU_MEMORY=1GiB SIMGPU_DATA=0");
    size_t total = 0;
    OK(cuDeviceTotalMem_v2(&total, 0));
    cr_assert_eq(total, GIB);
    size_t before = free_bytes();
    cr_assert_gt(before, GIB - 32 * MIB, "only the context is missing");
    CUdeviceptr most = gpu_alloc(before - 16 * MIB);
    cr_assert_float_eq((double)free_bytes(), 16 * MIB, PAGE);
    cr_assert_eq(simgpu_stats().peak_host_frame_bytes, 0);
    OK(cuMemFree_v2(most));
    cr_assert_float_eq((double)free_bytes(), (double)before, MIB);
}

static volatile sig_atomic_t deaths;

static void count_death(int signal) {
    deaths += signal == SIGCHLD;
}

/* The cache folder is unusable, so no saved result is found and the probe runs. */
Test(harm, the_probe_is_no_child_of_the_programs) {
    setenv("TEST_OWN_CACHE", "1", 1);
    setenv("XDG_CACHE_HOME", "/dev/null", 1);
    signal(SIGCHLD, count_death);
    gpu_start(SMALL);
    gpu_churn(2 * LIMIT);
    cr_assert_gt(simgpu_stats().peak_host_frame_bytes, 0);
    cr_assert_eq(deaths, 0);
    cr_assert(waitpid(-1, NULL, WNOHANG | __WALL) == -1 && errno == ECHILD);
}

Test(harm, a_graphs_allocation_node_is_counted_until_it_is_freed) {
    gpu_start(SMALL);
    CUgraph graph = NULL;
    CUgraphNode node = NULL;
    CUDA_MEM_ALLOC_NODE_PARAMS what = {.bytesize = 2 * PAGE};
    what.poolProps.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
    what.poolProps.location = DEVICE_FRAME.location;
    CUdeviceptr buffer = gpu_filled(LIMIT, 1);
    OK(cuGraphCreate(&graph, 0));
    OK(cuGraphAddMemAllocNode(&node, graph, NULL, 0, &what));
    cr_assert_eq(simgpu_stats().device_frame_bytes, 2 * PAGE, "room was made for it");
    OK(cuMemFree_v2(buffer));
    cr_assert_eq(free_bytes(), 2 * PAGE);
    OK(cuGraphAddMemFreeNode(&(CUgraphNode){NULL}, graph, &node, 1, what.dptr));
    cr_assert_eq(free_bytes(), LIMIT);
}

Test(harm, a_destroyed_graph_that_never_ran_holds_no_memory) {
    gpu_start(SMALL);
    CUgraph graph = NULL;
    CUDA_MEM_ALLOC_NODE_PARAMS what = {.bytesize = LIMIT};
    what.poolProps.allocType = CU_MEM_ALLOCATION_TYPE_PINNED;
    what.poolProps.location = DEVICE_FRAME.location;
    OK(cuGraphCreate(&graph, 0));
    OK(cuGraphAddMemAllocNode(&(CUgraphNode){NULL}, graph, NULL, 0, &what));
    OK(cuGraphDestroy(graph));
    gpu_filled(PAGE, 1);
    cr_assert_eq(simgpu_stats().peak_host_frame_bytes, 0, "a job of one page went to the host");
}

Test(harm, a_buffer_can_be_shared_after_a_deep_load_that_failed) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
    cr_skip_test("the sanitizers refuse RTLD_DEEPBIND");
#endif
    gpu_start(SMALL "MEMSHIM_POLICY=lru");
    CUdeviceptr buffer = gpu_filled(PAGE, 5);
    push_everything_out();
    OK(cuCtxSynchronize());
    cr_assert_null(dlopen("no-such-library.so", RTLD_NOW | RTLD_DEEPBIND));
    OK(cuIpcGetMemHandle(&(CUipcMemHandle){0}, buffer));
}
