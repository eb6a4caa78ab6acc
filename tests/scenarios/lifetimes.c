/* Tests of safety rule 7: an eviction must copy a page that has live bytes, and should skip the
 * copy of a discardable page. */
#include "tests/scenarios/scenario.h"

#include <pthread.h>

static CUdeviceptr segment, counter;

static void set_up(void) {
    gpu_start(SMALL "MEMSHIM_POLICY=lru");
    segment = gpu_alloc(2 * PAGE);
    counter = (CUdeviceptr)gpu_flag();
    gpu_tensor_event(segment, 2 * PAGE);
}

TestSuite(lifetimes, .init = set_up);

static void write_and_free(void) {
    OK(cuMemsetD32_v2(segment, 5, 2 * PAGE / 4));
    gpu_tensor_event(segment, -2 * (int64_t)PAGE);
}

/* Evicts every other page, and returns the bytes copied to the host. A memset is neither a launch
 * nor a wait, so it does not advance a freed tensor's grace period. */
static uint64_t bytes_copied_out_by_pressure(void) {
    uint64_t before = simgpu_stats().bytes_to_host;
    OK(cuMemsetD8_v2(gpu_alloc(LIMIT), 0, LIMIT));
    OK(cuCtxSynchronize());
    return simgpu_stats().bytes_to_host - before;
}

Test(lifetimes, a_new_tensor_is_not_copied) {
    cr_assert_eq(bytes_copied_out_by_pressure(), 0);
}

Test(lifetimes, any_unbounded_launch_may_have_written_it) {
    OK(gpu_add(MIX, counter, 4, 1, NULL));
    cr_assert_eq(bytes_copied_out_by_pressure(), 2 * PAGE);
}

Test(lifetimes, a_freed_tensor_is_live_through_the_fourth_launch) {
    write_and_free();
    launch_elsewhere(3);
    cr_assert_eq(bytes_copied_out_by_pressure(), 2 * PAGE);
}

Test(lifetimes, and_dead_after_it) {
    write_and_free();
    launch_elsewhere(4);
    cr_assert_eq(bytes_copied_out_by_pressure(), 0);
}

Test(lifetimes, a_wait_does_not_end_its_grace) {
    write_and_free();
    OK(cuStreamSynchronize(NULL));
    cr_assert_eq(bytes_copied_out_by_pressure(), 2 * PAGE);
}

Test(lifetimes, one_live_byte_keeps_its_page) {
    write_and_free();
    gpu_tensor_event(segment + PAGE, 512);
    OK(cuMemsetD32_v2(segment + PAGE, 9, 128));
    launch_elsewhere(4);
    cr_assert_eq(bytes_copied_out_by_pressure(), PAGE);
    cr_assert(gpu_holds(segment + PAGE, 512, 9));
}

static uint64_t bytes_copied_out_of_a_pool(cuuint64_t threshold_bytes) {
    CUmemoryPool pool = NULL;
    CUdeviceptr pooled = 0;
    write_and_free();
    launch_elsewhere(4);
    OK(cuDeviceGetDefaultMemPool(&pool, 0));
    OK(cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &threshold_bytes));
    OK(cuMemAllocAsync(&pooled, 2 * PAGE, NULL));
    CUdeviceptr pressure = gpu_alloc(LIMIT);
    OK(cuMemsetD8_v2(pooled, 1, 2 * PAGE));
    OK(cuMemFreeAsync(pooled, NULL));
    OK(cuStreamSynchronize(NULL));
    OK(cuMemsetD8_v2(pressure, 0, LIMIT));
    OK(cuCtxSynchronize());
    return simgpu_stats().bytes_to_host;
}

Test(lifetimes, a_stream_ordered_free_ends_a_life_too) {
    cr_assert_eq(bytes_copied_out_of_a_pool(0), 0);
}

Test(lifetimes, but_has_its_grace_if_the_pool_keeps_memory_over_a_wait) {
    cr_assert_eq(bytes_copied_out_of_a_pool(UINT64_MAX), 2 * PAGE);
}

static void *free_the_tensor(void *unused) {
    gpu_tensor_event(segment, -2 * (int64_t)PAGE);
    return unused;
}

/* The thread has ended, so none of its launches can end the grace period, and another thread may
 * still use the tensor. */
Test(lifetimes, a_tensor_stays_live_if_the_thread_that_freed_it_ends) {
    pthread_t other;
    OK(cuMemsetD32_v2(segment, 5, 2 * PAGE / 4));
    pthread_create(&other, NULL, free_the_tensor, NULL);
    pthread_join(other, NULL);
    cr_assert_eq(bytes_copied_out_by_pressure(), 2 * PAGE);
}

Test(lifetimes, or_if_too_many_are_freed_at_once) {
    CUdeviceptr pooled = gpu_alloc(PAGE);
    write_and_free();
    for (size_t i = 0; i < 2048; i++) {
        gpu_tensor_event(pooled + 512 * i, 512);
        gpu_tensor_event(pooled + 512 * i, -512);
    }
    cr_assert_geq(bytes_copied_out_by_pressure(), 2 * PAGE);
    cr_assert(gpu_holds(segment, 2 * PAGE, 5));
}

/* After any wait, the program could pass the new tensor's address to the running kernel through
 * memory. */
Test(lifetimes, a_long_kernel_may_write_a_tensor_that_is_younger_than_itself) {
    uint32_t *flag = gpu_flag();
    write_and_free();
    launch_elsewhere(4);
    OK(gpu_launch(SPIN, &(struct spin_args){flag}, gpu_stream()));
    gpu_tensor_event(segment, 2 * PAGE);
    OK(cuStreamSynchronize(gpu_stream()));
    __atomic_store_n(flag, 1, __ATOMIC_RELEASE);
    OK(cuCtxSynchronize());
    cr_assert_eq(bytes_copied_out_by_pressure(), 2 * PAGE);
}

Test(blind, ignores_tensor_events) {
    gpu_start(SMALL "MEMSHIM_TENSORS=off");
    segment = gpu_alloc(2 * PAGE);
    write_and_free();
    launch_elsewhere(4);
    cr_assert_eq(bytes_copied_out_by_pressure(), 2 * PAGE);
}

/* The end of one tensor is the start of the next, and a kernel that gets this address may index
 * backwards from it. */
Test(ends, a_pointer_just_past_a_tensor_holds_it) {
    gpu_start(SMALL "MEMSHIM_POLICY=lru MEMSHIM_VETTED=mix");
    gpu_tensor_event(gpu_alloc(2 * PAGE), 2 * PAGE);
    CUdeviceptr pair = gpu_alloc(3 * PAGE);
    gpu_tensor_event(pair, 2 * PAGE);
    gpu_tensor_event(pair + 2 * PAGE, PAGE);
    OK(gpu_add(MIX, pair + 2 * PAGE, 4, 1, NULL));
    cr_assert_eq(bytes_copied_out_by_pressure(), 3 * PAGE, "both may have been written");
}
