/* Tests of safety rule 7 for "late pointers": work that is given a pointer to a freed tensor, even
 * after the grace period has ended. */
#include "tests/scenarios/scenario.h"

static CUdeviceptr neighbour, tensor, other;

/* Sets up a freed tensor that directly follows a live tensor in the same allocation, in a job that
 * does not fit. */
static void set_up(void) {
    cr_redirect_stderr();
    gpu_start(SMALL "MEMSHIM_POLICY=lru");
    other = push_everything_out();
    neighbour = gpu_alloc(3 * PAGE);
    tensor = neighbour + PAGE;
    gpu_tensor_event(neighbour, PAGE);
    gpu_tensor_event(tensor, 2 * PAGE);
    OK(cuMemsetD32_v2(neighbour, 0, 3 * PAGE / 4));
    gpu_tensor_event(tensor, -2 * (int64_t)PAGE);
    launch_elsewhere(4);
}

TestSuite(late_pointers, .init = set_up);

static uint64_t bytes_copied_out_by_pressure(void) {
    uint64_t before = simgpu_stats().bytes_to_host;
    OK(cuMemsetD8_v2(other, 0, LIMIT));
    OK(cuCtxSynchronize());
    return simgpu_stats().bytes_to_host - before;
}

/* Launches a kernel that has the address in its small parameter struct, but accesses no memory. */
static void name(const char *kernel, CUdeviceptr address) {
    OK(gpu_add(kernel, address, 0, 0, NULL));
}

Test(late_pointers, an_unnamed_tensor_is_discarded) {
    cr_assert_eq(bytes_copied_out_by_pressure(), PAGE);
    expect_said(NULL);
}

Test(late_pointers, a_launch_makes_it_live_again) {
    OK(gpu_add(MIX, tensor, 2 * PAGE, 7, NULL));
    launch_elsewhere(20);
    cr_assert_eq(bytes_copied_out_by_pressure(), 3 * PAGE);
    cr_assert(gpu_holds(tensor, 2 * PAGE, 7));
    expect_said(NULL);
}

Test(late_pointers, so_does_a_copy) {
    cr_assert(gpu_holds(tensor + PAGE, 4, 0));
    cr_assert_eq(bytes_copied_out_by_pressure(), 3 * PAGE);
}

Test(late_pointers, a_word_in_a_struct_counts_only_at_the_tensors_start) {
    name(MIX, tensor + 512);
    cr_assert_eq(bytes_copied_out_by_pressure(), PAGE);
}

Test(late_pointers, pytorch_may_point_just_past_a_live_tensor) {
    bytes_copied_out_by_pressure();
    name(VETTED_MIX, tensor);
    expect_said(NULL);
}

Test(late_pointers, bytes_that_are_gone_are_reported_and_no_more_go) {
    bytes_copied_out_by_pressure();
    name(MIX, tensor);
    OK(cuMemsetD32_v2(neighbour, 1, 3 * PAGE / 4));
    gpu_tensor_event(neighbour, -(int64_t)PAGE);
    launch_elsewhere(4);
    cr_assert_eq(bytes_copied_out_by_pressure(), 3 * PAGE);
    expect_said("mix uses a tensor that was freed");
}

Test(late_pointers, writing_over_bytes_that_are_gone_loses_nothing) {
    bytes_copied_out_by_pressure();
    OK(cuMemsetD32_v2(tensor, 3, 2 * PAGE / 4));
    bytes_copied_out_by_pressure();
    cr_assert(gpu_holds(tensor, 2 * PAGE, 3));
    expect_said(NULL);
}

Test(late_pointers, a_parameter_of_its_own_counts_anywhere_in_the_tensor) {
    gpu_tensor_event(tensor, 2 * PAGE);
    OK(cuMemsetD32_v2(tensor, 0, 2 * PAGE / 4));
    OK(cuMemcpyHtoD_v2(tensor + PAGE, &(struct mix_args){.stride = 1}, sizeof(struct mix_args)));
    gpu_tensor_event(tensor, -2 * (int64_t)PAGE);
    launch_elsewhere(4);
    OK(gpu_launch(CHASE, &(struct chase_args){(struct mix_args *)(tensor + PAGE)}, NULL));
    cr_assert_eq(bytes_copied_out_by_pressure(), 3 * PAGE);
}

Test(late_pointers, each_use_of_freed_pool_memory_renews_its_grace) {
    CUdeviceptr pooled = 0;
    uint32_t *sum = gpu_flag();
    OK(cuMemAllocAsync(&pooled, PAGE, NULL));
    OK(cuMemsetD32Async(pooled, 5, PAGE / 4, NULL));
    OK(cuMemFreeAsync(pooled, NULL));
    for (int i = 0; i < 6; i++) {
        OK(gpu_launch(MIX, &(struct mix_args){sum, (uint32_t *)pooled, 1, 1, 1, 0}, NULL));
    }
    cr_assert_eq(bytes_copied_out_by_pressure(), 2 * PAGE, "it and the neighbour");
    cr_assert_eq(*sum, 30);
    expect_said(NULL);
}
