/* Tests of the public API in memshim.h, and of the cache optimiser, which releases unused
 * memory. */
#include "shim/memshim.h"
#include "tests/scenarios/scenario.h"

#include <unistd.h>

#include <math.h>
#include <string.h>

#define DONE(call) cr_assert_eq(call, MEMSHIM_OK, "%s", memshim_last_error())
#define FAILS(call, status, text)                                                           \
    do {                                                                                    \
        cr_assert_eq(call, status, "%s", memshim_last_error());                             \
        cr_assert_not_null(strstr(memshim_last_error(), text), "%s", memshim_last_error()); \
    } while (0)
#define AT(address) ((const void *)(address))

static memshim_statistics statistics(void) {
    memshim_statistics now;
    DONE(memshim_get_statistics(&now));
    return now;
}

static memshim_status offload(CUdeviceptr buffer, size_t size_bytes) {
    return memshim_offload_parameter("w", AT(buffer), (int64_t[]){2, (int64_t)size_bytes / 8}, 2,
                                     "float32");
}

Test(api, an_offloaded_parameter_frees_the_device_and_keeps_what_queued_work_wrote) {
    gpu_start(SMALL);
    CUdeviceptr buffer = gpu_filled(2 * PAGE, 5);
    OK(gpu_add(MIX, buffer, 2 * PAGE, 1, gpu_stream()));
    DONE(offload(buffer, 2 * PAGE));
    cr_assert_eq(simgpu_stats().device_frame_bytes, 0);
    memshim_statistics now = statistics();
    cr_assert(now.host_bytes == 2 * PAGE && now.saved_bytes == 2 * PAGE);
    cr_assert_eq(now.offloaded_parameters_count, 1);
    DONE(memshim_prefetch(AT(buffer), 2 * PAGE));
    OK(cuCtxSynchronize());
    cr_assert_eq(link_bytes_to_use(buffer, 2 * PAGE), 0);
    cr_assert(gpu_holds(buffer, 2 * PAGE, 6));
}

Test(api, a_checkpoint_stays_on_the_host_until_it_is_used) {
    gpu_start(SMALL);
    CUdeviceptr buffers[] = {gpu_filled(PAGE, 1), gpu_filled(PAGE, 2), gpu_filled(PAGE, 3)};
    DONE(memshim_create_checkpoint(
        7, (memshim_buffer[]){{AT(buffers[0]), PAGE}, {AT(buffers[1]), PAGE}}, 2));
    cr_assert_eq(link_bytes_to_use(buffers[2], PAGE), 0);
    cr_assert(statistics().host_bytes == 2 * PAGE && statistics().checkpoint_count == 1);
    cr_assert_eq(link_bytes_to_use(buffers[1], PAGE), PAGE);
    cr_assert_eq(statistics().host_bytes, PAGE);
    cr_assert(gpu_holds(buffers[0], PAGE, 1) && gpu_holds(buffers[1], PAGE, 2));
}

Test(api, a_pin_holds_until_it_is_lifted_or_the_tensor_dies) {
    gpu_start(SMALL "MEMSHIM_POLICY=lru");
    CUdeviceptr buffer = gpu_filled(PAGE, 1);
    push_everything_out();
    DONE(memshim_pin(AT(buffer), PAGE));
    DONE(memshim_pin(AT(buffer), PAGE));
    push_everything_out();
    DONE(offload(buffer, PAGE));
    cr_assert_eq(link_bytes_to_use(buffer, PAGE), 0);
    DONE(memshim_unpin(AT(buffer), PAGE));
    push_everything_out();
    cr_assert_eq(link_bytes_to_use(buffer, PAGE), PAGE);
    cr_assert(gpu_holds(buffer, PAGE, 1));

    CUdeviceptr segment = gpu_alloc(LIMIT);
    CUdeviceptr other = gpu_alloc(LIMIT);
    gpu_tensor_event(segment, LIMIT);
    DONE(memshim_pin(AT(segment), LIMIT));
    FAILS(memshim_pin(AT(other), PAGE), MEMSHIM_NO_MEMORY, "MEMSHIM_DEVICE_LIMIT");
    gpu_tensor_event(segment, -(int64_t)LIMIT);
    DONE(memshim_pin(AT(other), LIMIT));
}

/* The buffers are used equally often, so without the importance settings the older would be evicted
 * first. */
Test(api, importance_decides_what_leaves) {
    gpu_start(SMALL "MEMSHIM_POLICY=importance");
    CUdeviceptr older = gpu_filled(PAGE, 1);
    gpu_filled(2 * PAGE, 0);
    CUdeviceptr newer = gpu_filled(PAGE, 2);

    DONE(memshim_set_importance(AT(older), PAGE, 1));
    DONE(memshim_set_importance(AT(newer), PAGE, 0));
    gpu_filled(PAGE, 3);
    cr_assert_eq(link_bytes_to_use(older, PAGE), 0);
    cr_assert_eq(link_bytes_to_use(newer, PAGE), PAGE);
}

Test(api, nothing_moves_during_a_capture_or_under_work_that_never_ends) {
    gpu_start(SMALL "MEMSHIM_DEADLINE_MS=20");
    CUdeviceptr buffer = gpu_filled(PAGE, 1);
    CUstream stream = gpu_stream();
    CUgraph graph = NULL;
    OK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    FAILS(offload(buffer, PAGE), MEMSHIM_BUSY, "capture");
    DONE(memshim_optimize(NULL));
    OK(cuStreamEndCapture(stream, &graph));
    uint32_t *flag = gpu_flag();
    OK(gpu_launch(SPIN, &(struct spin_args){flag}, stream));
    FAILS(offload(buffer, PAGE), MEMSHIM_BUSY, "did not finish");
    __atomic_store_n(flag, 1, __ATOMIC_RELEASE);
    OK(cuCtxSynchronize());
    DONE(offload(buffer, PAGE));
    cr_assert(gpu_holds(buffer, PAGE, 1));
}

Test(api, bad_arguments_are_named_and_nothing_moves) {
    gpu_start("MEMSHIM_DEVICE_LIMIT=8MiB MEMSHIM_HOST_LIMIT=2MiB");
    CUdeviceptr buffer = gpu_filled(2 * PAGE, 1);
    int local = 0;
    FAILS(memshim_prefetch(&local, 4), MEMSHIM_NOT_MANAGED, "not in device memory");
    FAILS(memshim_name(&local, "x", MEMSHIM_ROLE_INFERRED), MEMSHIM_NOT_MANAGED, "no tensor");
    FAILS(memshim_pin(AT(buffer), SIZE_MAX), MEMSHIM_INVALID, "past the end");
    FAILS(memshim_set_importance(AT(buffer), 4, NAN), MEMSHIM_INVALID, "from 0 to 1");
    FAILS(memshim_offload_parameter("w", AT(buffer), NULL, 0, "quad"), MEMSHIM_INVALID, "quad");
    FAILS(memshim_offload_parameter("w", AT(buffer), (int64_t[]){-1}, 1, "int8"), MEMSHIM_INVALID,
          "negative");
    FAILS(memshim_create_checkpoint(0, (memshim_buffer[]){{AT(buffer), PAGE}, {&local, 4}}, 2),
          MEMSHIM_NOT_MANAGED, "not in device memory");
    FAILS(memshim_compute_update(NAN, 1), MEMSHIM_INVALID, "finite");
    FAILS(memshim_compute_configure(&(memshim_compute_settings){0}), MEMSHIM_INVALID,
          "min_batch_size");
    FAILS(memshim_write_report(NULL), MEMSHIM_INVALID, "MEMSHIM_REPORT is off");
    FAILS(memshim_write_report("/dev/full"), MEMSHIM_CANNOT_WRITE, "No space");
    cr_assert_eq(statistics().bytes_to_host, 0);
    FAILS(offload(buffer, 2 * PAGE), MEMSHIM_NO_MEMORY, "MEMSHIM_HOST_LIMIT");
    cr_assert(gpu_holds(buffer, 2 * PAGE, 1));
}

Test(api, observe_mode_explains_and_does_not_move) {
    gpu_start("MEMSHIM_MODE=observe");
    CUdeviceptr input = gpu_filled(PAGE, 1);
    CUdeviceptr weight = gpu_filled(3 * PAGE, 1);
    OK(gpu_launch(MIX, &(struct mix_args){(uint32_t *)weight, (uint32_t *)input, 1, 1, 1, 0},
                  NULL));
    FAILS(offload(weight, PAGE), MEMSHIM_INACTIVE, "only observing");
    cr_assert_eq(statistics().parameter_bytes, MEMSHIM_UNKNOWN);
    DONE(memshim_name(AT(weight), "weight", MEMSHIM_ROLE_PARAMETER));
    DONE(memshim_mark_step());
    DONE(memshim_mark_step());
    memshim_statistics now = statistics();
    cr_assert(now.parameter_bytes == 3 * PAGE && now.gradient_bytes == MEMSHIM_UNKNOWN);
    cr_assert_eq(now.steps, 2);
}

Test(api, the_shim_feeds_the_compute_manager_until_the_program_does) {
    gpu_start(SMALL);
    memshim_compute_settings settings;
    memshim_compute_state state;
    memshim_compute_defaults(&settings);
    settings.batch_size = 100;
    settings.batch_window = 2;
    DONE(memshim_compute_configure(&settings));
    gpu_filled(LIMIT, 0);
    DONE(memshim_mark_step());
    DONE(memshim_mark_step());
    DONE(memshim_compute_query(&state));
    cr_assert(state.batch_size == 90 && state.steps == 2 && state.mean_memory_use == 1);
    for (int i = 0; i < 2; i++) {
        DONE(memshim_compute_update(0.1, 1));
        DONE(memshim_mark_step());
    }
    DONE(memshim_compute_query(&state));
    cr_assert(state.batch_size == 110 && state.steps == 2);
}

Test(api, advice_follows_usage) {
    gpu_start("MEMSHIM_DEVICE_LIMIT=40MiB");
    memshim_advice advice;
    size_t count = 0;
    gpu_alloc(30 * MIB);
    DONE(memshim_get_advice(NULL, 0, &count));
    cr_assert_eq(count, 0);
    gpu_alloc(2 * MIB);
    DONE(memshim_get_advice(&advice, 1, &count));
    cr_assert(count == 1 && advice.priority == MEMSHIM_PRIORITY_MEDIUM &&
              advice.saved_bytes == 2 * MIB);
    gpu_alloc(6 * MIB);
    DONE(memshim_get_advice(&advice, 1, &count));
    cr_assert(advice.priority == MEMSHIM_PRIORITY_HIGH && advice.saved_bytes == 8 * MIB);
    cr_assert_str_eq(advice.id, "usage");
}

static bool is_advised(const char *id) {
    static memshim_advice advice[8];
    size_t count = 0;
    DONE(memshim_get_advice(advice, COUNT(advice), &count));
    while (count > 0 && strcmp(advice[count - 1].id, id) != 0) {
        count--;
    }
    return count > 0;
}

Test(api, advice_knows_of_unvetted_kernels_before_any_report_is_written) {
    gpu_start(SMALL "MEMSHIM_POLICY=lru");
    CUdeviceptr buffers[] = {gpu_alloc(LIMIT), gpu_alloc(LIMIT)};
    for (size_t i = 0; i < 8; i++) {
        OK(gpu_add(MIX, buffers[i % 2], LIMIT / 2, 1, NULL));
        OK(gpu_add(MIX, buffers[i % 2] + LIMIT / 2, LIMIT / 2, 1, NULL));
    }
    OK(cuCtxSynchronize());
    cr_assert(is_advised("overlap"));
}

Test(api, advice_follows_reuse_and_the_number_of_allocations) {
    gpu_start(SMALL);
    for (int i = 0; i < 8; i++) {
        cr_assert_eq(is_advised("reuse"), i > 3);
        OK(cuMemFree_v2(gpu_alloc(PAGE)));
    }
    for (int i = 0; i < 1000; i++) {
        gpu_alloc(512);
    }
    cr_assert_not(is_advised("allocations"));
    gpu_alloc(512);
    cr_assert(is_advised("allocations"));
}

Test(api, a_model_is_split_evenly_and_one_that_cannot_fit_says_by_how_much) {
    static memshim_analysis analysis;
    memshim_model model = {.layers = 10,
                           .devices = 4,
                           .layer_parameters = MIB,
                           .device_limit_bytes = 256 * MIB,
                           .batch = 2,
                           .layer_activation_bytes = 17 * MIB};
    DONE(memshim_analyze_model(&model, &analysis));
    uint32_t next = 0;
    for (uint32_t i = 0; i < analysis.partition_count; i++) {
        cr_assert_eq(analysis.partitions[i].first_layer, next);
        next = analysis.partitions[i].last_layer + 1;
    }
    cr_assert(next == 10 && analysis.partition_count == 4 && analysis.checkpoint_count == 10);
    /* The fullest device has three layers with 16 MiB of state each. Each of the two samples keeps
     * those layers' inputs (1 MiB each) and one layer's activations (17 MiB). */
    cr_assert_eq(analysis.peak_bytes, (3 * 16 + 2 * (3 + 17)) * MIB);
    cr_assert_eq(analysis.saved_by_checkpoints, 2 * (3 * 17 - 20) * MIB);
    cr_assert_eq(analysis.largest_batch, 10);
    model.device_limit_bytes = 80 * MIB;
    FAILS(memshim_analyze_model(&model, &analysis), MEMSHIM_DOES_NOT_FIT, "8.0 MiB more");
    model.layer_parameters = UINT64_MAX;
    FAILS(memshim_analyze_model(&model, &analysis), MEMSHIM_INVALID, "too large");
}

/* Runs one step every 0.1 s, until `tenths` steps have run or the device frames total at most
 * `bytes`. Returns the number of steps. */
static uint32_t run_steps(CUdeviceptr buffer, size_t scratch_bytes, int tenths, uint64_t bytes) {
    uint32_t steps = 0;
    for (; tenths > 0 && simgpu_stats().device_frame_bytes > bytes; tenths--, steps++) {
        CUdeviceptr scratch = 0;
        OK(cuMemAllocAsync(&scratch, scratch_bytes, NULL));
        OK(gpu_add(VETTED_MIX, buffer, 64, 1, NULL));
        OK(cuMemFreeAsync(scratch, NULL));
        OK(cuCtxSynchronize());
        usleep(100000);
    }
    return steps;
}

Test(optimiser, releases_what_stays_unused_and_keeps_what_each_step_needs) {
    gpu_start("MEMSHIM_DEVICE_LIMIT=64MiB");
    CUdeviceptr buffer = gpu_filled(PAGE, 0);
    uint32_t steps = run_steps(buffer, 16 * PAGE, 1, 0);
    steps += run_steps(buffer, PAGE, 400, 2 * PAGE);
    cr_assert_eq(simgpu_stats().device_frame_bytes, 2 * PAGE);
    cr_assert_eq(simgpu_stats().unmaps, 15);
    uint64_t released_bytes = 0;
    DONE(memshim_optimize(&released_bytes));
    cr_assert(released_bytes == PAGE && simgpu_stats().device_frame_bytes == PAGE);
    cr_assert(gpu_holds(buffer, 64, steps));
}
