/* Tests of MEMSHIM_VERIFY=on, which checks every move with digests and fills discarded bytes with
 * NaNs. */
#include "tests/interleavings/script.h"

#include <stdlib.h>

#define VERIFIED SMALL "MEMSHIM_POLICY=lru MEMSHIM_VERIFY=on "

static CUdeviceptr buffer;
static struct mix_args *table;

static void start(const char *variables) {
    script_start(variables);
    OK(cuMemHostAlloc((void **)&table, sizeof *table, CU_MEMHOSTALLOC_DEVICEMAP));
    buffer = gpu_alloc(PAGE);
    gpu_tensor_event(buffer, PAGE);
    OK(cuMemsetD32_v2(buffer, 7, PAGE / 4));
    OK(cuCtxSynchronize());
}

static memshim_status offload(void) {
    return memshim_create_checkpoint(0, &(memshim_buffer){(void *)buffer, PAGE}, 1);
}

/* Returns the text of a field's value in the "verification" section of a report of the run so
 * far. */
static const char *reported(const char *field) {
    static char text[1 << 18];
    gpu_read_report(text, sizeof text);
    const char *found = strstr(strstr(text, "\"verification\""), field);
    cr_assert_not_null(found, "the report has no %s", field);
    return strchr(found, ':') + 2;
}

static uint64_t reported_number(const char *field) {
    return strtoull(reported(field), NULL, 10);
}

Test(verification, a_sound_run_says_how_much_was_checked) {
    start(VERIFIED);
    cr_assert_eq(offload(), MEMSHIM_OK);
    OK(gpu_add(VETTED_MIX, buffer, PAGE, 1, NULL));
    cr_assert_eq(reported_number("bytes_checked_in_moves"), 2 * PAGE);
    cr_assert_eq(reported_number("bytes_checked_on_return"), PAGE);
    cr_assert_eq(strncmp(reported("mismatch"), "null", 4), 0);
}

Test(verification, a_page_that_was_written_in_place_is_no_mismatch) {
    start(VERIFIED);
    cr_assert_eq(offload(), MEMSHIM_OK);
    *table = (struct mix_args){(uint32_t *)buffer, NULL, 1, 1, 1, 1};
    OK(gpu_launch(CHASE, &(struct chase_args){table}, NULL));
    OK(gpu_add(VETTED_MIX, buffer, PAGE, 1, NULL));
    cr_assert(gpu_holds(buffer, 4, 9));
    cr_assert_eq(reported_number("bytes_checked_in_moves"), 2 * PAGE);
    cr_assert_eq(reported_number("bytes_checked_on_return"), 0);
}

/* The test slows the eviction's copy, so this write lands between the start of the copy and the
 * remap. */
static void write_once_the_copy_is_queued(void) {
    memshim_statistics now;
    if (memshim_get_statistics(&now) == MEMSHIM_OK && now.bytes_to_host > 0 && table->to == NULL) {
        *table = (struct mix_args){(uint32_t *)(buffer + MIB), NULL, 1, 1, 1, 1};
        OK(gpu_launch(CHASE, &(struct chase_args){table}, NULL));
        OK(cuStreamSynchronize(NULL));
    }
}

Test(verification, a_wrongly_vetted_kernel_that_writes_during_a_move_is_named,
     .init = cr_redirect_stderr) {
    start(VERIFIED "MEMSHIM_VETTED=chase SIMGPU_FIGURES=copy_gbps=0.1");
    table->to = NULL;
    script_at(IN_A_WAIT, 100, write_once_the_copy_is_queued);
    cr_assert_eq(offload(), MEMSHIM_BUSY);
    script_end();
    cr_assert(gpu_holds(buffer + MIB, 4, 8), "the page stayed, with the write");
    cr_assert_eq(strncmp(reported("kind"), "\"written_during_move\"", 21), 0);
    cr_assert_eq(reported_number("\"address"), buffer + MIB);
    cr_assert_eq(reported_number("tensor_address"), buffer);
    uint64_t moved = moved_bytes();
    cr_assert_eq(offload(), MEMSHIM_BUSY);
    cr_assert_eq(moved_bytes(), moved, "nothing moves any more");
    expect_said("Kernels that ran meanwhile: chase. Pages will no longer move");
}

Test(verification, a_page_that_comes_back_changed_is_named, .init = cr_redirect_stderr) {
    start(VERIFIED);
    simgpu_flip_bit_in_next_move();
    cr_assert_eq(offload(), MEMSHIM_OK);
    OK(gpu_add(VETTED_MIX, buffer, PAGE, 0, NULL));
    cr_assert_eq(strncmp(reported("kind"), "\"came_back_changed\"", 19), 0);
    expect_said("came back from the host with different contents. It is in the 2.0 MiB");
}

static void discard_buffer(void) {
    gpu_tensor_event(buffer, -(int64_t)PAGE);
    launch_elsewhere(4);
    push_everything_out();
}

static void expect_nans_through_hidden_pointer(void) {
    uint32_t *result = gpu_flag();
    *table = (struct mix_args){result, (uint32_t *)(buffer + PAGE - 4), 1, 1, 0, 0};
    OK(gpu_launch(CHASE, &(struct chase_args){table}, NULL));
    OK(cuCtxSynchronize());
    cr_assert_eq(*result, UINT32_MAX);
    cr_assert_geq(reported_number("bytes_filled_with_nan"), PAGE);
}

Test(verification, unbounded_work_finds_nans_in_discarded_bytes) {
    start(VERIFIED);
    discard_buffer();
    expect_nans_through_hidden_pointer();
}

Test(verification, so_it_does_beside_a_new_tensor_that_brought_the_page_back) {
    start(VERIFIED);
    discard_buffer();
    gpu_tensor_event(buffer, PAGE / 2);
    OK(cuMemsetD32_v2(buffer, 3, PAGE / 8));
    expect_nans_through_hidden_pointer();
    cr_assert(gpu_holds(buffer, PAGE / 2, 3));
}

Test(verification, a_page_that_is_all_a_new_tensors_is_not_filled) {
    start(VERIFIED);
    discard_buffer();
    uint64_t filled_bytes = reported_number("bytes_filled_with_nan");
    gpu_tensor_event(buffer, PAGE);
    OK(cuMemsetD32_v2(buffer, 3, PAGE / 4));
    cr_assert_eq(reported_number("bytes_filled_with_nan"), filled_bytes);
}

/* A verified eviction starts with a digest, so the move counts as begun by the time its copy
 * fails. */
Test(verification, a_launch_stops_evicting_when_every_copy_fails) {
    start(VERIFIED);
    push_everything_out();
    OK(cuCtxSynchronize());
    simgpu_fail("cuMemcpyDtoDAsync_v2", 0, 20000, CUDA_ERROR_UNKNOWN);
    OK(gpu_add(VETTED_MIX, buffer, PAGE, 1, NULL));
    cr_assert_lt(simgpu_stats().injected_failures, 100);
}
