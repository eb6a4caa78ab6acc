/* Tests of what other threads may do while a launch has released the shim's lock. */
#include "tests/interleavings/script.h"

#include <dlfcn.h>
#include <malloc.h>
#include <stdlib.h>

enum { COLD_BUFFERS = 12, ENDLESS = 300 };

static CUdeviceptr buffers[COLD_BUFFERS];

static void offload(CUdeviceptr address, size_t size_bytes) {
    cr_assert_eq(memshim_create_checkpoint(0, &(memshim_buffer){(void *)address, size_bytes}, 1),
                 MEMSHIM_OK);
}

static void prefetch_the_first(void) {
    memshim_prefetch((void *)buffers[0], 2 * PAGE);
}

/* The launch only needs the freed tensor's pages not to be moving. It does not fetch or hold those
 * pages, so another thread can start to move them while the launch waits. */
Test(launches, a_page_that_starts_moving_after_it_was_looked_at_is_waited_for) {
    script_start(SMALL "MEMSHIM_POLICY=lru");
    buffers[0] = gpu_alloc(2 * PAGE);
    gpu_tensor_event(buffers[0], 2 * PAGE);
    OK(cuMemsetD32_v2(buffers[0], 1, 2 * PAGE / 4));
    CUdeviceptr input = gpu_filled(PAGE, 2);
    offload(buffers[0], 2 * PAGE);
    offload(input, PAGE);
    gpu_tensor_event(buffers[0], -2 * (int64_t)PAGE);
    script_at(IN_A_WAIT, 1, prefetch_the_first);
    OK(gpu_launch(
        VETTED_MIX,
        &(struct mix_args){(uint32_t *)(buffers[0] + PAGE), (uint32_t *)input, PAGE / 4, 1, 1, 0},
        NULL));
    cr_assert_eq(script_end(), 1);
    cr_assert(gpu_holds(buffers[0] + PAGE, PAGE, 3));
}

static void prefetch_the_next(void) {
    static size_t next;
    memshim_prefetch((void *)buffers[next++ % COLD_BUFFERS], 2 * PAGE);
}

static void start_with_cold_buffers(const char *variables) {
    script_start(variables);
    for (size_t i = 0; i < COLD_BUFFERS; i++) {
        buffers[i] = gpu_filled(2 * PAGE, 1);
    }
}

Test(launches, other_threads_moves_do_not_keep_an_unbounded_one_waiting) {
    start_with_cold_buffers(SMALL "MEMSHIM_POLICY=lru");
    prefetch_the_next();
    script_at(IN_A_WAIT, ENDLESS, prefetch_the_next);
    OK(gpu_add(MIX, (CUdeviceptr)gpu_flag(), 4, 1, NULL));
    unsigned rounds = script_end();
    cr_assert(rounds > 0 && rounds < 20, "%u rounds", rounds);
}

static void move_out_and_in(void) {
    memshim_create_checkpoint(0, &(memshim_buffer){(void *)buffers[COLD_BUFFERS - 1], PAGE}, 1);
    memshim_prefetch((void *)buffers[COLD_BUFFERS - 1], PAGE);
}

static unsigned rounds_waited;

static void wait_for_all_work(void) {
    script_at(IN_A_WAIT, ENDLESS, move_out_and_in);
    memshim_optimize(NULL);
    rounds_waited = script_end();
}

/* The wait is for a launch that cannot finish until the wait has ended, so only the deadline can
 * end the wait. */
Test(launches, nor_do_they_put_off_the_deadline_of_any_wait) {
    start_with_cold_buffers(SMALL "MEMSHIM_POLICY=lru MEMSHIM_DEADLINE_MS=1");
    script_at("start_launch", 1, wait_for_all_work);
    OK(gpu_add(VETTED_MIX, (CUdeviceptr)gpu_flag(), 4, 1, gpu_stream()));
    cr_assert(rounds_waited > 0 && rounds_waited < ENDLESS, "%u rounds", rounds_waited);
}

/* Unloading any module makes the shim free its records of all kernels. */
static void unload_a_module(void) {
    CUmodule module = NULL;
    OK(cuModuleLoad(&module, build_path("examples/kernels.so")));
    OK(cuModuleUnload(module));
}

Test(launches, a_kernels_record_may_be_freed_wherever_the_lock_is_given_up) {
    static const char *const places[] = {"load_kernels_unlocking", "find_kernel_unlocking",
                                         "kernels_learn_unlocking", IN_A_WAIT};
    mallopt(M_PERTURB, 0x55);
    start_with_cold_buffers(SMALL "MEMSHIM_POLICY=lru");
    OK(gpu_add(VETTED_MIX, buffers[COLD_BUFFERS - 1], PAGE, 0, NULL));
    OK(cuCtxSynchronize());
    CUcontext second = NULL;
    OK(cuCtxCreate_v2(&second, 0, 0));
    CUmodule module = NULL;
    CUfunction kernel = NULL;
    OK(cuModuleLoad(&module, build_path("tests/support/kernels.so")));
    OK(cuModuleGetFunction(&kernel, module, VETTED_MIX));
    for (size_t i = 0; i < COUNT(places); i++) {
        struct mix_args mix = {(uint32_t *)buffers[i], NULL, PAGE / 4, 1, 1, 1};
        script_at(places[i], 1, unload_a_module);
        OK(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&mix}, NULL));
        cr_assert_eq(script_end(), 1, "%s", places[i]);
        cr_assert_eq(link_bytes_to_use(buffers[i], PAGE), 0, "its parameters were read");
        cr_assert(gpu_holds(buffers[i], PAGE, 2));
        unload_a_module();
    }
}

static void evict_something(void) {
    OK(cuMemsetD8_v2(buffers[1], 2, LIMIT));
}

/* Runs with the dynamic loader's lock held. If the rival called the loader while it held the shim's
 * lock, cuStreamQuery would deadlock on the shim's lock. */
static void in_the_constructor(void) {
    script_start_rival(evict_something);
    cuStreamQuery(NULL);
}

Test(launches, the_first_eviction_does_not_need_the_loader) {
    char address[32];
    script_start(SMALL);
    buffers[0] = gpu_filled(LIMIT, 1);
    buffers[1] = gpu_alloc(LIMIT);
    /* The test's own driver calls are bound lazily, which also takes the loader's lock. So each is
     * called once beforehand. */
    OK(cuMemsetD8_v2((CUdeviceptr)gpu_flag(), 2, 0));
    OK(cuStreamQuery(NULL));
    snprintf(address, sizeof address, "%p", (void *)in_the_constructor);
    setenv("TEST_CONSTRUCTOR_CALLS", address, 1);
    cr_assert_not_null(dlopen(build_path("tests/constructor.so"), RTLD_NOW));
    script_join_rival();
    cr_assert_gt(simgpu_stats().bytes_to_host, 0);
    cr_assert(gpu_holds(buffers[0], LIMIT, 1));
}

static CUdeviceptr frozen, cached;

static memshim_status offload_frozen(void) {
    return memshim_create_checkpoint(0, &(memshim_buffer){(void *)frozen, 2 * PAGE}, 1);
}

/* The pointer is in no tensor, so the launch needs the whole allocation mapped but fetches none of
 * it. */
static void touch_cached(void) {
    OK(gpu_add(VETTED_MIX, cached + PAGE, 4, 1, NULL));
}

Test(host_copies, an_eviction_into_one_leaves_reserved_frames_to_their_pages) {
    script_start("MEMSHIM_DEVICE_LIMIT=8MiB MEMSHIM_HOST_LIMIT=4MiB MEMSHIM_POLICY=lru");
    frozen = gpu_filled(2 * PAGE, 7);
    cr_assert_eq(offload_frozen(), MEMSHIM_OK);
    OK(gpu_add(VETTED_MIX, frozen, 4, 0, NULL));
    gpu_tensor_event(gpu_filled(2 * PAGE, 1), 512);
    cached = gpu_alloc(2 * PAGE);
    gpu_tensor_event(cached, 512);
    OK(cuCtxSynchronize());
    script_at(IN_A_WAIT, 1, touch_cached);
    offload_frozen();
    script_end();
    cr_assert_leq(simgpu_stats().host_frame_bytes, 2 * PAGE);
}
