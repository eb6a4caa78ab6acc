/* Tests that memshim pins only as much host memory as the job's overflow needs, and releases unused
 * memory after a delay. */
#include "tests/scenarios/scenario.h"

#include <unistd.h>

#define ROOMY "MEMSHIM_DEVICE_LIMIT=8MiB MEMSHIM_HOST_LIMIT=256MiB MEMSHIM_POLICY=lru "

static uint64_t pinned_bytes(void) {
    return simgpu_stats().host_frame_bytes;
}

/* Returns an allocation whose tensor has been freed, like a block in PyTorch's cache. Its bytes are
 * discardable. */
static CUdeviceptr dead_bytes(size_t size_bytes) {
    CUdeviceptr address = gpu_alloc(size_bytes);
    gpu_tensor_event(address, (int64_t)size_bytes);
    gpu_tensor_event(address, -(int64_t)size_bytes);
    launch_elsewhere(4);
    OK(cuCtxSynchronize());
    return address;
}

Test(host_memory, an_eviction_takes_a_dead_pages_frame_before_it_pins_another) {
    gpu_start(ROOMY);
    CUdeviceptr early = gpu_filled(LIMIT, 1);
    CUdeviceptr dead = dead_bytes(LIMIT);
    CUdeviceptr late = gpu_filled(LIMIT, 2);
    cr_assert_eq(simgpu_stats().peak_host_frame_bytes, 2 * LIMIT);
    gpu_tensor_event(dead, LIMIT);
    OK(gpu_add(MIX, early, LIMIT, 1, NULL));
    OK(cuMemsetD32_v2(dead, 3, LIMIT / 4));
    cr_assert(gpu_holds(early, LIMIT, 2) && gpu_holds(late, LIMIT, 2) && gpu_holds(dead, LIMIT, 3));
}

Test(host_memory, a_cache_that_cannot_be_dropped_costs_none) {
    gpu_start(ROOMY);
    gpu_tensor_event(gpu_alloc(PAGE), PAGE);
    dead_bytes(3 * PAGE);
    CUdeviceptr tensor = gpu_alloc(3 * PAGE);
    gpu_tensor_event(tensor, 3 * PAGE);
    OK(cuMemsetD32_v2(tensor, 1, 3 * PAGE / 4));
    cr_assert(gpu_holds(tensor, 3 * PAGE, 1));
    cr_assert_eq(simgpu_stats().peak_host_frame_bytes, 0);
}

Test(host_memory, the_systems_refusal_meets_an_allocation_and_not_a_launch) {
    gpu_start(ROOMY);
    CUdeviceptr dead = dead_bytes(LIMIT);
    CUdeviceptr live = gpu_filled(LIMIT, 1);
    simgpu_fail("cuMemCreate", 0, UINT32_MAX, CUDA_ERROR_OUT_OF_MEMORY);
    EXPECT(cuMemAlloc_v2(&(CUdeviceptr){0}, PAGE), CUDA_ERROR_OUT_OF_MEMORY);
    gpu_tensor_event(dead, LIMIT);
    OK(gpu_add(MIX, live, LIMIT, 1, NULL));
    cr_assert(gpu_holds(live, LIMIT, 2));
}

Test(host_memory, a_pool_takes_back_its_own_frames_before_it_pins_any) {
    gpu_start(ROOMY);
    CUdeviceptr first = 0;
    CUdeviceptr second = 0;
    OK(cuMemAllocAsync(&first, 2 * PAGE, NULL));
    OK(cuMemAllocAsync(&(CUdeviceptr){0}, PAGE, NULL));
    OK(cuMemsetD8Async(first, 1, 2 * PAGE, NULL));
    OK(cuMemFreeAsync(first, NULL));
    launch_elsewhere(4);
    OK(cuMemAllocAsync(&second, 3 * PAGE, NULL));
    cr_assert_eq(simgpu_stats().peak_host_frame_bytes, 0);
}

static bool comes_down_to(uint64_t size_bytes) {
    for (int tenths = 0; tenths < 400 && pinned_bytes() > size_bytes; tenths++) {
        usleep(100000);
    }
    return pinned_bytes() <= size_bytes;
}

Test(host_memory, what_is_needed_in_every_step_stays_and_then_goes_in_time) {
    gpu_start(ROOMY);
    CUdeviceptr kept = gpu_filled(PAGE, 5);
    gpu_churn(4 * LIMIT);
    cr_assert_eq(pinned_bytes(), 0);
    gpu_churn(4 * LIMIT);
    cr_assert_gt(pinned_bytes(), 3 * LIMIT);
    cr_assert_leq(simgpu_stats().device_frame_bytes, LIMIT);
    cr_assert(comes_down_to(0));
    cr_assert(gpu_holds(kept, PAGE, 5));
}

Test(host_memory, a_cache_that_is_not_used_is_unpinned_in_time) {
    gpu_start(ROOMY);
    gpu_filled(LIMIT, 1);
    CUdeviceptr dead = dead_bytes(64 * PAGE);
    cr_assert(comes_down_to(16 * PAGE));
    gpu_tensor_event(dead, 64 * PAGE);
    OK(cuMemsetD32_v2(dead, 3, 64 * PAGE / 4));
    cr_assert(gpu_holds(dead, 64 * PAGE, 3));
}

Test(host_memory, what_is_unused_yields_to_the_programs_own) {
    gpu_start(ROOMY);
    gpu_churn(4 * LIMIT);
    gpu_churn(4 * LIMIT);
    cr_assert_geq(pinned_bytes(), 3 * LIMIT);
    simgpu_fail("cuMemHostAlloc", 0, 1, CUDA_ERROR_OUT_OF_MEMORY);
    OK(cuMemHostAlloc(&(void *){NULL}, LIMIT, 0));
    cr_assert_eq(pinned_bytes(), 0);
    simgpu_fail("cuMemHostAlloc", 0, 1, CUDA_ERROR_OUT_OF_MEMORY);
    EXPECT(cuMemHostAlloc(&(void *){NULL}, LIMIT, 0), CUDA_ERROR_OUT_OF_MEMORY);
}

Test(device_memory, goes_back_in_time_although_a_page_is_on_the_host) {
    gpu_start(ROOMY);
    CUdeviceptr kept = gpu_filled(PAGE, 5);
    gpu_churn(4 * LIMIT);
    gpu_churn(4 * LIMIT);
    for (int tenths = 0; tenths < 400 && simgpu_stats().device_frame_bytes > PAGE; tenths++) {
        usleep(100000);
    }
    cr_assert_leq(simgpu_stats().device_frame_bytes, PAGE);
    cr_assert(gpu_holds(kept, PAGE, 5));
}

Test(host_memory, launches_still_work_after_pinned_memory_was_yielded) {
    gpu_start(SMALL "MEMSHIM_POLICY=lru");
    CUdeviceptr live = gpu_filled(LIMIT, 1);
    CUdeviceptr dead = gpu_alloc(4 * LIMIT);
    gpu_tensor_event(dead, 4 * LIMIT);
    gpu_tensor_event(dead, -(int64_t)(4 * LIMIT));
    launch_elsewhere(4);
    OK(gpu_add(MIX, live, LIMIT, 1, NULL));
    OK(cuCtxSynchronize());
    /* The system cannot pin any more memory: the program's call fails, and memshim's calls will
     * fail too. */
    simgpu_fail("cuMemHostAlloc", 0, 1, CUDA_ERROR_OUT_OF_MEMORY);
    cuMemHostAlloc(&(void *){NULL}, 4 * LIMIT, 0);
    simgpu_fail("cuMemCreate", 0, UINT32_MAX, CUDA_ERROR_OUT_OF_MEMORY);
    OK(gpu_add(MIX, live, LIMIT, 1, NULL));
}

Test(host_memory, a_new_tensor_that_is_used_in_place_takes_a_dead_pages_frame) {
    gpu_start(ROOMY);
    gpu_tensor_event(gpu_alloc(PAGE), PAGE);
    for (int i = 0; i < 2; i++) {
        CUdeviceptr tensor = gpu_alloc(2 * LIMIT);
        gpu_tensor_event(tensor, 2 * LIMIT);
        OK(gpu_add(VETTED_MIX, tensor, 2 * LIMIT, 1, NULL));
        gpu_tensor_event(tensor, -2 * (int64_t)LIMIT);
        launch_elsewhere(4);
        OK(cuCtxSynchronize());
    }
    cr_assert_lt(simgpu_stats().peak_host_frame_bytes, 2 * LIMIT);
}

/* The first host page is not idle, because a memset of one of its words is queued behind many
 * copies. */
Test(host_memory, few_pages_are_evicted_for_fetches_that_cannot_start_yet) {
    enum { PAGES = 16 };
    gpu_start("MEMSHIM_DEVICE_LIMIT=32MiB MEMSHIM_HOST_LIMIT=256MiB MEMSHIM_CLEAN_PAGES=off");
    CUdeviceptr cold = gpu_filled(PAGES * PAGE, 1);
    CUdeviceptr hot = gpu_filled(PAGES * PAGE, 0);
    void *pinned = NULL;
    OK(cuMemHostAlloc(&pinned, PAGE, 0));
    OK(cuCtxSynchronize());
    for (int i = 0; i < 24; i++) {
        OK(cuMemcpyHtoDAsync_v2(hot, pinned, PAGE, NULL));
    }
    OK(cuMemsetD32Async(cold, 1, 1, NULL));
    uint64_t before = pinned_bytes();
    OK(gpu_add(VETTED_MIX, cold, PAGES * PAGE, 1, NULL));
    cr_assert_leq(pinned_bytes(), before + PAGES / 4 * PAGE);
    cr_assert(gpu_holds(cold, PAGES * PAGE, 2));
}
