/* Tests of locking pages on the device, by memshim_pin or by registering a buffer, while another
 * thread locks or frees the same memory. */
#include "tests/interleavings/script.h"

static CUdeviceptr buffer;
static CUresult rivals_result;
static uint32_t *gate;

static CUresult register_buffer(void) {
    return cuPointerSetAttribute(&(unsigned){1}, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, buffer);
}

static void set_up(void) {
    script_start(SMALL "MEMSHIM_DEADLINE_MS=20");
    buffer = gpu_filled(2 * PAGE, 1);
    push_everything_out();
}

TestSuite(pins, .init = set_up);

static void expect_it_to_stay(size_t size_bytes) {
    push_everything_out();
    push_everything_out();
    uint64_t before = moved_bytes() + simgpu_stats().bytes_in_place;
    OK(cuMemsetD32_v2(buffer, 2, size_bytes / 4));
    OK(cuCtxSynchronize());
    cr_assert_eq(moved_bytes() + simgpu_stats().bytes_in_place, before);
}

static void register_too(void) {
    rivals_result = register_buffer();
}

Test(pins, a_second_registration_does_not_succeed_before_the_pages_are_home) {
    gate = gpu_gate(gpu_stream());
    script_at(IN_A_WAIT, 1, register_too);
    EXPECT(register_buffer(), CUDA_ERROR_OUT_OF_MEMORY);
    cr_assert_eq(script_end(), 1);
    EXPECT(rivals_result, CUDA_ERROR_OUT_OF_MEMORY);
    __atomic_store_n(gate, 1, __ATOMIC_RELEASE);
}

static void open_the_gate_and_pin_a_part(void) {
    __atomic_store_n(gate, 1, __ATOMIC_RELEASE);
    OK(cuCtxSynchronize());
    cr_assert_eq(memshim_pin((void *)buffer, PAGE), MEMSHIM_OK);
    gate = gpu_gate(gpu_stream());
}

Test(pins, one_that_fails_leaves_another_threads_pin) {
    gate = gpu_gate(gpu_stream());
    script_at(IN_A_WAIT, 1, open_the_gate_and_pin_a_part);
    cr_assert_eq(memshim_pin((void *)buffer, 2 * PAGE), MEMSHIM_BUSY);
    cr_assert_eq(script_end(), 1);
    __atomic_store_n(gate, 1, __ATOMIC_RELEASE);
    OK(cuCtxSynchronize());
    expect_it_to_stay(PAGE);
}

Test(pins, and_an_earlier_one) {
    buffer = gpu_filled(2 * LIMIT, 1);
    cr_assert_eq(memshim_pin((void *)buffer, PAGE), MEMSHIM_OK);
    cr_assert_eq(memshim_pin((void *)buffer, 2 * LIMIT), MEMSHIM_NO_MEMORY);
    expect_it_to_stay(PAGE);
}

static void free_and_allocate_again(void) {
    OK(cuMemFree_v2(buffer));
    cr_assert_eq(gpu_filled(2 * PAGE, 7), buffer);
}

Test(pins, memory_that_is_freed_meanwhile_leaves_no_pin_on_its_successor) {
    bool is_pinned = true;
    script_at(IN_A_WAIT, 1, free_and_allocate_again);
    EXPECT(register_buffer(), CUDA_ERROR_OUT_OF_MEMORY);
    cr_assert_eq(script_end(), 1);
    OK(cuPointerGetAttribute(&is_pinned, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, buffer));
    cr_assert_not(is_pinned);
    cr_assert(gpu_holds(buffer, 2 * PAGE, 7));
}
