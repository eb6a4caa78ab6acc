/* Tests of the mechanisms that affect only a job's speed and not its correctness. */
#include "shim/memshim.h"
#include "tests/scenarios/scenario.h"

enum { LAYERS = 48, LAUNCHES_A_LAYER = 16, WARM_STEPS = 6 };

static CUdeviceptr layers[LAYERS];

static memshim_statistics statistics(void) {
    memshim_statistics statistics;
    cr_assert_eq(memshim_get_statistics(&statistics), MEMSHIM_OK);
    return statistics;
}

static void step(void) {
    OK(cuMemsetD8Async(layers[0], 0, 4, NULL));
    for (size_t i = 0; i < (size_t)2 * LAYERS; i++) {
        for (size_t launch = 0; launch < LAUNCHES_A_LAYER; launch++) {
            OK(cuMemsetD32Async(layers[i < LAYERS ? i : 2 * LAYERS - 1 - i], 1, PAGE / 4, NULL));
        }
    }
}

Test(speed, a_step_that_repeats_finds_its_pages_already_there) {
    gpu_start("SIMGPU_DATA=0 MEMSHIM_DEVICE_LIMIT=64MiB MEMSHIM_HOST_LIMIT=128MiB");
    for (size_t i = 0; i < LAYERS; i++) {
        layers[i] = gpu_filled(PAGE, 0);
    }
    for (int i = 0; i < WARM_STEPS; i++) {
        step();
    }
    memshim_statistics before = statistics();
    step();
    memshim_statistics after = statistics();
    cr_assert_geq(after.bytes_to_device - before.bytes_to_device, 32 * PAGE);
    cr_assert_leq(after.cache_misses - before.cache_misses, 4);
}

/* Makes a few short copies within each of the first `count` layers. */
static void visit_layers(size_t count) {
    for (size_t i = 0; i < count; i++) {
        for (int copy = 0; copy < 4; copy++) {
            OK(cuMemcpyDtoDAsync_v2(layers[i], layers[i] + PAGE / 2, PAGE / 2, NULL));
        }
    }
}

/* The launch is not part of the recorded step, and needs all but one of the 16 frames. While it
 * waits for evictions, the plan still wants the step's next layers to be fetched. */
Test(speed, an_unexpected_launch_loses_no_frame_to_fetches_ahead) {
    enum { NEEDED = 15 };
    gpu_start("SIMGPU_DATA=0 MEMSHIM_DEVICE_LIMIT=32MiB MEMSHIM_HOST_LIMIT=1GiB");
    CUdeviceptr large = gpu_filled(NEEDED * PAGE, 0);
    for (size_t i = 0; i < LAYERS; i++) {
        layers[i] = gpu_filled(PAGE, 0);
    }
    for (int i = 0; i <= WARM_STEPS; i++) {
        OK(cuMemsetD8Async(layers[0], 0, 4, NULL));
        visit_layers(i < WARM_STEPS ? LAYERS : LAYERS / 2);
    }
    uint64_t before = statistics().bytes_to_device;
    OK(gpu_add(VETTED_MIX, large, NEEDED * PAGE, 1, NULL));
    cr_assert_eq(statistics().bytes_to_device - before, NEEDED * PAGE);
}

Test(speed, a_job_that_fits_makes_one_driver_call_of_its_own_for_a_launch) {
    enum { LAUNCHES = 100 };
    gpu_start(SMALL);
    struct mix_args mix = {(uint32_t *)gpu_filled(PAGE, 0), NULL, 1, 1, 1, 1};
    CUfunction kernel = gpu_kernel(VETTED_MIX);
    OK(gpu_launch(VETTED_MIX, &mix, NULL));
    uint64_t before = simgpu_stats().calls;
    for (int i = 0; i < LAUNCHES; i++) {
        OK(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&mix}, NULL));
    }
    cr_assert_leq(simgpu_stats().calls - before, 2 * LAUNCHES);
}

Test(speed, a_few_bytes_of_a_page_are_used_where_they_are) {
    gpu_start(SMALL);
    CUdeviceptr cold = gpu_filled(PAGE, 3);
    push_everything_out();
    uint64_t before = statistics().bytes_to_device;
    OK(cuMemsetD32_v2(cold, 4, 1));
    cr_assert_eq(statistics().bytes_to_device, before);
    cr_assert(gpu_holds(cold, 4, 4));
}

/* Leaves work queued on the legacy stream and a fetch in progress. Returns a buffer that is on the
 * device. */
static CUdeviceptr start_work_and_a_move(void) {
    gpu_start(SMALL);
    CUdeviceptr cold = gpu_filled(PAGE, 3);
    CUdeviceptr hot = gpu_filled(2 * PAGE, 4);
    void *pinned = NULL;
    OK(cuMemHostAlloc(&pinned, 2 * PAGE, 0));
    cr_assert_eq(memshim_create_checkpoint(0, &(memshim_buffer){(void *)cold, PAGE}, 1),
                 MEMSHIM_OK);
    cr_assert(gpu_holds(cold, 4, 3), "this read maps the page on the host");
    for (int i = 0; i < 8; i++) {
        OK(cuMemcpyDtoHAsync_v2(pinned, hot, 2 * PAGE, NULL));
    }
    cr_assert_eq(memshim_prefetch((void *)cold, PAGE), MEMSHIM_OK);
    return hot;
}

Test(speed, a_move_is_finished_while_the_program_waits) {
    start_work_and_a_move();
    uint64_t before = simgpu_stats().unmaps;
    OK(cuStreamSynchronize(NULL));
    cr_assert_gt(simgpu_stats().unmaps, before);
}

/* The copy is made to fail. So only the shim's wait before the copy can finish the move, and not a
 * wait inside the driver's copy. */
Test(speed, a_move_is_finished_while_a_copy_to_pageable_memory_waits) {
    CUdeviceptr hot = start_work_and_a_move();
    uint64_t before = simgpu_stats().unmaps;
    uint32_t word = 0;
    simgpu_fail("cuMemcpyDtoHAsync_v2", 0, 1, CUDA_ERROR_UNKNOWN);
    EXPECT(cuMemcpyDtoHAsync_v2(&word, hot, sizeof word, NULL), CUDA_ERROR_UNKNOWN);
    cr_assert_gt(simgpu_stats().unmaps, before);
}

Test(speed, reading_a_page_out_does_not_fetch_it) {
    gpu_start(SMALL "MEMSHIM_POLICY=lru");
    CUdeviceptr cold = gpu_filled(PAGE, 3);
    push_everything_out();
    uint64_t before = statistics().bytes_to_device;
    cr_assert(gpu_holds(cold, PAGE, 3));
    cr_assert_eq(statistics().bytes_to_device, before);
}

Test(speed, a_new_page_on_the_host_is_not_mapped_only_to_be_unmapped) {
    gpu_start(SMALL "MEMSHIM_POLICY=lru");
    CUdeviceptr unused = gpu_alloc(LIMIT);
    CUdeviceptr fresh = gpu_alloc(LIMIT);
    OK(cuMemFree_v2(unused));
    OK(cuMemsetD8_v2(fresh, 1, LIMIT));
    cr_assert_eq(simgpu_stats().unmaps, LIMIT / PAGE);
}

Test(speed, using_a_little_of_a_buffer_again_and_again_does_not_fetch_the_rest) {
    gpu_start(SMALL);
    CUdeviceptr buffer = gpu_filled(2 * LIMIT, 0);
    for (int i = 0; i < 1000; i++) {
        OK(cuMemsetD8_v2(buffer, 1, 64));
        OK(cuCtxSynchronize());
    }
    cr_assert_leq(moved_bytes(), 2 * PAGE);
}
