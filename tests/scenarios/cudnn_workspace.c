/* Tests of how the shim influences PyTorch's choice among cuDNN's engines, and so the workspace
 * that PyTorch allocates. For a channels-first image, the stand-in's three engines need workspaces
 * of twice the image's size, the image's size, and zero. */
#include "tests/process/programs/c10_cuda.h"
#include "tests/scenarios/cudnn.h"

static void set_up(void) {
    dnn_start(SMALL CUDA_13);
}

TestSuite(cudnn_workspace, .init = set_up);

static CUdeviceptr tensor_of(size_t size_bytes) {
    CUdeviceptr address = 0;
    OK(torch_allocate(&address, size_bytes));
    gpu_tensor_event(address, (int64_t)size_bytes);
    OK(gpu_add(VETTED_MIX, address, size_bytes, 1, NULL));
    return address;
}

static size_t free_for_allocator(void) {
    size_t spare = 0;
    size_t total = 0;
    OK(torch_ask_memory(&spare, &total));
    cr_assert_leq(spare, total);
    return spare;
}

static int64_t workspace_at(int place, size_t image_bytes) {
    return dnn_workspace_bytes(dnn_plan(dnn_heuristics(image_bytes, false), place));
}

static void overflow(void) {
    tensor_of(LIMIT);
    tensor_of(PAGE);
    cr_assert_eq(free_for_allocator(), 0);
}

Test(cudnn_workspace, a_job_that_overflows_is_told_once_that_its_plans_fit) {
    overflow();
    cr_assert_eq(workspace_at(0, MIB), 2 * MIB);
    cr_assert_eq(workspace_at(2, MIB), 0);
    cr_assert_eq(free_for_allocator(), 2 * MIB);
    cr_assert_eq(free_for_allocator(), 0);
}

Test(cudnn_workspace, but_of_no_more_than_half_of_the_device) {
    overflow();
    cr_assert_eq(workspace_at(0, LIMIT), 2 * LIMIT);
    cr_assert_eq(free_for_allocator(), LIMIT / 2);
}

Test(cudnn_workspace, only_the_allocator_is_told_so) {
    overflow();
    cr_assert_eq(workspace_at(0, MIB), 2 * MIB);
    cr_assert_eq(free_bytes(), 0);
}

Test(cudnn_workspace, and_only_until_a_plan_is_executed) {
    overflow();
    cr_assert_eq(workspace_at(0, MIB), 2 * MIB);
    dnn_convolve(dnn_plan(dnn_heuristics(MIB, true), 0), tensor_of(MIB), tensor_of(MIB), 0, 3);
    cr_assert_eq(free_for_allocator(), 0);
}

Test(cudnn_workspace, a_job_that_fits_is_told_what_is_free) {
    tensor_of(3 * PAGE);
    cr_assert_eq(workspace_at(2, PAGE), 2 * PAGE);
    cr_assert_eq(free_for_allocator(), PAGE);
}

Test(cudnn_workspace, a_job_that_fits_tries_last_the_engines_that_would_make_it_spill) {
    tensor_of(3 * PAGE);
    cr_assert_eq(workspace_at(0, PAGE), PAGE);
    cr_assert_eq(workspace_at(1, PAGE), 0);
    cr_assert_eq(workspace_at(2, PAGE), 2 * PAGE);
    cr_assert_eq(workspace_at(0, 2 * PAGE), 0);
    cr_assert_eq(workspace_at(1, 2 * PAGE), 4 * PAGE);
}

Test(cudnn_workspace, the_allocators_cache_counts_as_room) {
    tensor_of(2 * PAGE);
    gpu_tensor_event(tensor_of(2 * PAGE), -(int64_t)(2 * PAGE));
    cr_assert_eq(workspace_at(0, PAGE), 2 * PAGE);
}

/* The job's framework may have allocated the whole card in advance, as JAX does, so the shim cannot
 * know how much room is left. */
Test(cudnn_workspace, a_job_that_reports_no_tensors_keeps_the_order) {
    gpu_filled(LIMIT, 0);
    cr_assert_eq(workspace_at(0, LIMIT), 2 * LIMIT);
}
