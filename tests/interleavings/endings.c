/* Tests of contexts, captures and threads that end, and of calls that race with those ends. */
#include "tests/interleavings/script.h"

#include <malloc.h>

static CUcontext primary;
static CUdeviceptr buffer;
static CUstream stream;

static void set_up(void) {
    primary = script_start(SMALL);
    stream = gpu_stream();
}

TestSuite(endings, .init = set_up);

static void expect_pages_to_move(void) {
    uint64_t before = simgpu_stats().bytes_to_host;
    CUdeviceptr first = gpu_filled(LIMIT, 1);
    push_everything_out();
    cr_assert_gt(simgpu_stats().bytes_to_host, before);
    cr_assert(gpu_holds(first, LIMIT, 1));
}

static void retain_and_fill(void) {
    CUcontext context = NULL;
    OK(cuDevicePrimaryCtxRetain(&context, 0));
    OK(cuCtxSetCurrent(context));
    buffer = gpu_filled(2 * LIMIT, 4);
}

static void start_retaining(void) {
    script_start_rival(retain_and_fill);
}

Test(endings, a_retain_during_the_last_release_gets_a_context_that_works) {
    gpu_filled(2 * LIMIT, 1);
    script_at("let_go_of_primary", 1, start_retaining);
    OK(cuDevicePrimaryCtxRelease_v2(0));
    cr_assert_eq(script_end(), 1);
    script_join_rival();
    cr_assert(gpu_holds(buffer, 2 * LIMIT, 4));
    expect_pages_to_move();
}

static void release(void) {
    OK(cuDevicePrimaryCtxRelease_v2(0));
}

static void start_releasing(void) {
    script_start_rival(release);
}

Test(endings, a_release_during_a_retain_frees_nothing) {
    buffer = gpu_filled(2 * LIMIT, 1);
    script_at("cuDevicePrimaryCtxRetain", 1, start_releasing);
    OK(cuDevicePrimaryCtxRetain(&primary, 0));
    cr_assert_eq(script_end(), 1);
    script_join_rival();
    cr_assert(gpu_holds(buffer, 2 * LIMIT, 1));
}

Test(endings, one_that_the_driver_refuses_loses_nothing) {
    buffer = gpu_filled(2 * LIMIT, 1);
    OK(gpu_add(VETTED_MIX, buffer, PAGE, 1, stream));
    EXPECT(cuCtxDestroy_v2(primary), CUDA_ERROR_INVALID_CONTEXT);
    expect_pages_to_move();
    OK(cuCtxSynchronize());
    cr_assert(gpu_holds(buffer, PAGE, 2));
}

static void try_to_offload(void) {
    cr_assert_eq(memshim_create_checkpoint(0, &(memshim_buffer){(void *)buffer, PAGE}, 1),
                 MEMSHIM_BUSY);
}

Test(ending, a_contexts_work_counts_until_the_driver_has_destroyed_it) {
    script_start(SMALL "MEMSHIM_DEADLINE_MS=20");
    buffer = gpu_filled(PAGE, 1);
    CUcontext second = NULL;
    OK(cuCtxCreate_v2(&second, 0, 0));
    OK(cuMemsetD32Async(buffer, 2, PAGE / 4, gpu_stream()));
    uint32_t *gate = gpu_gate(NULL);
    script_at("destroy_context", 1, try_to_offload);
    simgpu_fail("cuCtxDestroy_v2", 0, 1, CUDA_ERROR_UNKNOWN);
    EXPECT(cuCtxDestroy_v2(second), CUDA_ERROR_UNKNOWN);
    cr_assert_eq(script_end(), 1);
    __atomic_store_n(gate, 1, __ATOMIC_RELEASE);
    OK(cuCtxDestroy_v2(second));
    cr_assert(gpu_holds(buffer, PAGE, 2));
    expect_pages_to_move();
}

Test(endings, a_capture_ends_with_its_context) {
    OK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    OK(cuDevicePrimaryCtxReset_v2(0));
    OK(cuDevicePrimaryCtxRetain(&primary, 0));
    expect_pages_to_move();
}

Test(endings, or_its_stream) {
    OK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(cuStreamDestroy_v2(stream));
    expect_pages_to_move();
}

static void begin_own_capture(void) {
    OK(cuStreamBeginCapture_v2(CU_STREAM_PER_THREAD, CU_STREAM_CAPTURE_MODE_GLOBAL));
}

Test(endings, or_the_thread_whose_stream_that_is) {
    script_run_thread(begin_own_capture);
    expect_pages_to_move();
}

static void begin_capture(void) {
    OK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
}

static void start_capturing(void) {
    script_start_rival(begin_capture);
}

Test(endings, a_capture_does_not_begin_while_a_free_waits_for_the_context) {
    CUgraph graph = NULL;
    buffer = gpu_filled(PAGE, 1);
    script_at("wait_before_free_unlocking", 1, start_capturing);
    OK(cuMemFree_v2(buffer));
    cr_assert_eq(script_end(), 1);
    script_join_rival();
    OK(cuStreamEndCapture(stream, &graph));
}

Test(endings, and_a_free_does_not_wait_during_one) {
    CUgraph graph = NULL;
    buffer = gpu_filled(PAGE, 1);
    begin_capture();
    OK(cuMemFree_v2(buffer));
    OK(cuStreamEndCapture(stream, &graph));
}

static void use_own_stream(void) {
    OK(cuMemsetD8Async(buffer, 1, 64, CU_STREAM_PER_THREAD));
    OK(cuStreamSynchronize(CU_STREAM_PER_THREAD));
}

/* Each thread has its own default stream. The shim's record of a stream takes over 8 KiB and holds
 * CUDA events, so a leak would show in both counts. */
Test(endings, threads_that_come_and_go_leave_nothing_behind) {
    enum { THREADS = 400 };
    buffer = gpu_filled(2 * LIMIT, 0);
    size_t heap_bytes = mallinfo2().uordblks;
    uint64_t events = simgpu_stats().events;
    for (int i = 0; i < THREADS; i++) {
        script_run_thread(use_own_stream);
    }
    cr_assert_lt(simgpu_stats().events, events + THREADS / 2);
    cr_assert_lt(mallinfo2().uordblks, heap_bytes + (size_t)THREADS * 2 * KIB);
}
