/* Tests of allocation, of the two budgets (the device limit and the host limit), and of returning
 * memory to the driver. */
#include "tests/scenarios/scenario.h"

#include <pthread.h>

/* The unit tests cover how the host limit follows the cgroup's limit. Another project met this
 * case: see ComfyUI's issue 14938. */
Test(budgets, both_are_spent_before_allocation_fails) {
    gpu_start("MEMSHIM_DEVICE_LIMIT=8MiB MEMSHIM_HOST_LIMIT=8MiB");
    CUdeviceptr buffers[8];
    CUdeviceptr refused = 0;
    for (uint32_t i = 0; i < COUNT(buffers); i++) {
        buffers[i] = gpu_filled(PAGE, i);
    }
    EXPECT(cuMemAlloc_v2(&refused, PAGE), CUDA_ERROR_OUT_OF_MEMORY);
    EXPECT(cuMemAlloc_v2(&refused, SIZE_MAX), CUDA_ERROR_OUT_OF_MEMORY);
    for (uint32_t i = 0; i < COUNT(buffers); i++) {
        OK(gpu_add(MIX, buffers[i], PAGE, 1, NULL));
        cr_assert(gpu_holds(buffers[i], PAGE, i + 1));
    }
    cr_assert_eq(simgpu_stats().peak_device_frame_bytes, LIMIT);
    cr_assert_eq(simgpu_stats().peak_host_frame_bytes, LIMIT);
    OK(cuMemFree_v2(buffers[0]));
    gpu_alloc(PAGE);
}

Test(budgets, a_launch_promotes_the_pages_it_names) {
    gpu_start(SMALL);
    CUdeviceptr buffer = gpu_filled(2 * PAGE, 5);
    push_everything_out();
    cr_assert_eq(link_bytes_to_use(buffer, 2 * PAGE), 2 * PAGE);
    cr_assert_eq(link_bytes_to_use(buffer, 2 * PAGE), 0);
    cr_assert(gpu_holds(buffer, 2 * PAGE, 5));
}

Test(budgets, parameters_in_the_extra_buffer_are_read_too) {
    gpu_start(SMALL);
    struct mix_args args = {(uint32_t *)gpu_filled(PAGE, 5), NULL, PAGE / 4, 1, 1, 1};
    size_t size = sizeof args;
    push_everything_out();
    uint64_t in_place_bytes = simgpu_stats().bytes_in_place;
    OK(cuLaunchKernel(gpu_kernel(VETTED_MIX), 1, 1, 1, 1, 1, 1, 0, NULL, NULL,
                      (void *[]){CU_LAUNCH_PARAM_BUFFER_POINTER, &args, CU_LAUNCH_PARAM_BUFFER_SIZE,
                                 &size, CU_LAUNCH_PARAM_END}));
    cr_assert(gpu_holds((CUdeviceptr)args.to, PAGE, 6));
    cr_assert_eq(simgpu_stats().bytes_in_place, in_place_bytes);
}

Test(budgets, spill_never_moves_a_page) {
    gpu_start(SMALL "MEMSHIM_POLICY=spill");
    CUdeviceptr buffer = gpu_filled(2 * LIMIT, 5);
    uint64_t before = moved_bytes();
    cr_assert_eq(link_bytes_to_use(buffer, 2 * LIMIT), 2 * LIMIT, "half of it, read and written");
    cr_assert_eq(moved_bytes(), before);
}

Test(budgets, bad_frees_and_copies_are_refused) {
    gpu_start(SMALL);
    CUdeviceptr first = gpu_alloc(1000);
    gpu_alloc(1000);
    EXPECT(cuMemsetD8_v2(first, 0, 1001), CUDA_ERROR_INVALID_VALUE);
    EXPECT(cuMemFree_v2(first + 512), CUDA_ERROR_INVALID_VALUE);
    OK(cuMemFree_v2(first));
    EXPECT(cuMemFree_v2(first), CUDA_ERROR_INVALID_VALUE);
    EXPECT(cuMemAlloc_v2(&first, 0), CUDA_ERROR_INVALID_VALUE);
}

/* Another project met this case: see vLLM's pull request 43020. */
Test(budgets, a_free_waits_for_the_device) {
    gpu_start(SMALL);
    CUdeviceptr buffer = gpu_filled(PAGE, 5);
    uint32_t *result = gpu_flag();
    OK(gpu_launch(MIX, &(struct mix_args){result, (uint32_t *)buffer, 1, 1, 0, 0}, gpu_stream()));
    OK(cuMemFree_v2(buffer));
    cr_assert_eq(*result, 5);
}

/* Another project met this case: see vLLM's issue 36651. */
Test(budgets, a_free_in_any_state_leaks_nothing) {
    gpu_start("MEMSHIM_DEVICE_LIMIT=32MiB MEMSHIM_HOST_LIMIT=64MiB");
    CUstream stream = gpu_stream();
    CUdeviceptr buffers[24];
    for (size_t i = 0; i < COUNT(buffers); i++) {
        OK(cuMemAllocAsync(&buffers[i], PAGE, stream));
    }
    /* Once memshim has learned this repeating sweep, moves are in flight whenever a launch
     * returns. */
    for (size_t i = 0; i < 6 * COUNT(buffers); i++) {
        OK(i % COUNT(buffers) == 0
               ? cuMemsetD8Async(buffers[0], 0, PAGE, stream)
               : gpu_add(VETTED_MIX, buffers[i % COUNT(buffers)], 4096, 1, stream));
    }
    for (size_t i = 0; i < COUNT(buffers); i++) {
        OK(cuMemFreeAsync(buffers[i], stream));
    }
    OK(cuCtxSynchronize());
    gpu_churn(4);
    struct simgpu_stats stats = simgpu_stats();
    cr_assert_gt(stats.bytes_to_host, 0);
    cr_assert_eq(stats.device_frame_bytes + stats.host_frame_bytes, 0);
}

/* Another project met this case: see vLLM's issue 16663. */
Test(budgets, pinned_memory_is_returned_when_the_pressure_passes) {
    gpu_start(SMALL);
    CUdeviceptr kept = gpu_filled(PAGE, 5);
    gpu_churn(4 * LIMIT);
    cr_assert_gt(simgpu_stats().peak_host_frame_bytes, 3 * LIMIT);
    cr_assert_eq(simgpu_stats().host_frame_bytes, 0);
    cr_assert(gpu_holds(kept, PAGE, 5));
}

/* Another project met this case: see torch_memory_saver's pull request 87. */
Test(budgets, it_goes_on_with_less_when_another_process_takes_memory) {
    cr_redirect_stderr();
    gpu_start("SIMGPU_MEMORY=64MiB MEMSHIM_HOST_LIMIT=64MiB");
    CUdeviceptr early = gpu_filled(LIMIT, 1);
    cr_assert(simgpu_take_memory(0, 48 * MIB));
    CUdeviceptr late = gpu_filled(32 * MIB, 2);
    OK(gpu_add(MIX, early, LIMIT, 1, NULL));
    cr_assert(gpu_holds(early, LIMIT, 2) && gpu_holds(late, 32 * MIB, 2));
    expect_said("other programs and the driver hold 50.1 MiB of device 0");
}

/* Another project met this case: see ComfyUI's issue 12211. */
Test(budgets, the_driver_gets_frames_back_when_it_needs_them) {
    gpu_start("SIMGPU_MEMORY=64MiB MEMSHIM_HEADROOM=0 MEMSHIM_HOST_LIMIT=128MiB");
    CUdeviceptr buffer = gpu_filled(80 * MIB, 1);
    size_t before = simgpu_stats().device_frame_bytes;
    OK(cuCtxSetLimit(CU_LIMIT_STACK_SIZE, 16 * KIB));
    cr_assert_lt(simgpu_stats().device_frame_bytes, before);
    cr_assert(gpu_holds(buffer, 80 * MIB, 1));
}

static void *create_on_device_1(void *handle) {
    OK(cuMemCreate(handle, 2 * PAGE,
                   &(CUmemAllocationProp){.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                          .location = {CU_MEM_LOCATION_TYPE_DEVICE, 1}},
                   0));
    return NULL;
}

/* Memory from the program's own cuMemCreate counts against the device that holds it, even if the
 * calling thread has no context. Host memory counts against no device. Other projects met this
 * case: see HAMi-core's pull request 172 and HAMi's issue 2641. */
Test(budgets, the_programs_own_frames_are_charged_where_they_are) {
    gpu_start(SMALL "SIMGPU_DEVICES=2");
    CUmemGenericAllocationHandle on_device = 0;
    CUmemGenericAllocationHandle on_host = 0;
    pthread_t without_context;
    pthread_create(&without_context, NULL, create_on_device_1, &on_device);
    pthread_join(without_context, NULL);
    OK(cuMemCreate(&on_host, PAGE,
                   &(CUmemAllocationProp){.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                                          .location = {CU_MEM_LOCATION_TYPE_HOST_NUMA, 0}},
                   0));
    cr_assert_eq(free_bytes(), LIMIT);
    CUcontext second = NULL;
    OK(cuCtxCreate_v2(&second, 0, 1));
    cr_assert_eq(free_bytes(), LIMIT - 2 * PAGE);
    OK(cuMemRelease(on_device));
    cr_assert_eq(free_bytes(), LIMIT);
}

static void expect_figures(size_t total_bytes) {
    size_t card = 0;
    size_t spare = 0;
    size_t total = 0;
    OK(cuDeviceTotalMem_v2(&card, 0));
    gpu_alloc(3 * PAGE);
    OK(cuMemGetInfo_v2(&spare, &total));
    cr_assert(card == total_bytes && total == total_bytes && spare == total_bytes - 3 * PAGE);
    gpu_alloc(3 * PAGE);
    cr_assert_eq(free_bytes(), saturating_sub(total_bytes, 6 * PAGE));
}

Test(budgets, the_program_is_told_the_device_limit) {
    gpu_start(SMALL);
    expect_figures(LIMIT);
}

Test(budgets, or_both_limits_if_asked) {
    gpu_start(SMALL "MEMSHIM_ADVERTISE=combined");
    expect_figures(LIMIT + 64 * MIB);
}

Test(budgets, pytorchs_variables_do_not_change_that) {
    gpu_start(SMALL "PYTORCH_CUDA_ALLOC_CONF=backend:cudaMallocAsync,expandable_segments:True");
    expect_figures(LIMIT);
}

/* PyTorch's stream-ordered allocator asserts that its pool is no larger than the device's total. */
Test(budgets, a_pool_never_holds_more_than_the_total) {
    gpu_start(SMALL);
    size_t spare = 0;
    size_t total = 0;
    OK(cuMemAllocAsync(&(CUdeviceptr){0}, 3 * LIMIT, NULL));
    OK(cuMemGetInfo_v2(&spare, &total));
    cr_assert(total == 3 * LIMIT && spare == 0);
}

/* The shim does not record which pages work touches while the job fits. So it must assume that such
 * work may be using any page. */
Test(budgets, work_from_when_the_job_still_fitted_keeps_pages_from_moving) {
    gpu_start(SMALL "MEMSHIM_POLICY=lru");
    CUdeviceptr early = gpu_filled(LIMIT, 0);
    CUstream stream = gpu_stream();
    void *pinned = NULL;
    OK(cuMemHostAlloc(&pinned, PAGE, 0));
    for (int i = 0; i < 64; i++) {
        OK(cuMemcpyDtoHAsync_v2(pinned, early, PAGE, stream));
    }
    OK(cuMemsetD32Async(early, 7, LIMIT / 4, stream));
    OK(cuMemsetD8Async(gpu_alloc(LIMIT), 0, LIMIT, gpu_stream()));
    OK(cuCtxSynchronize());
    cr_assert(gpu_holds(early, LIMIT, 7));
}
