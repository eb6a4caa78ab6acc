/* Tests of when simgpu runs queued work, and of what the work costs on its virtual clock. */
#include "tests/support/gpu.h"

#include <criterion/criterion.h>

Test(execution, work_runs_at_the_latest_legal_moment) {
    gpu_start("");
    CUdeviceptr buffer = gpu_filled(4, 1);
    CUstream stream = gpu_stream();
    OK(gpu_add(MIX, buffer, 4, 1, stream));
    cr_assert(gpu_holds(buffer, 4, 1), "nothing waited for the kernel");
    OK(cuStreamSynchronize(stream));
    cr_assert(gpu_holds(buffer, 4, 2));
}

Test(execution, with_a_seed_it_may_run_unasked) {
    gpu_start("SIMGPU_SEED=1");
    CUdeviceptr buffer = gpu_filled(4, 1);
    OK(gpu_add(MIX, buffer, 4, 1, gpu_stream()));
    bool ran = false;
    for (int i = 0; i < 100 && !ran; i++) {
        ran = gpu_holds(buffer, 4, 2);
    }
    cr_assert(ran);
}

Test(execution, each_direction_has_one_copy_engine) {
    const size_t size = 100000000;
    void *host = NULL;
    gpu_start("SIMGPU_DATA=0 SIMGPU_FIGURES=duplex_share=1");
    CUdeviceptr buffer = gpu_alloc(size);
    OK(cuMemHostAlloc(&host, 4 * MIB, 0));
    CUstream streams[] = {gpu_stream(), gpu_stream(), gpu_stream()};
    uint64_t start_ns = simgpu_stats().clock_ns;
    OK(cuMemcpyHtoDAsync_v2(buffer, host, 2500000, streams[0]));
    OK(cuMemcpyHtoDAsync_v2(buffer, host, 2500000, streams[1]));
    OK(cuMemcpyDtoHAsync_v2(host, buffer, 2500000, streams[2]));
    OK(cuCtxSynchronize());
    cr_assert_eq(simgpu_stats().clock_ns - start_ns, 5000 + 2 * 100000,
                 "the first call, then two copies at 25 GB/s");
}

/* Returns the milliseconds that a copy of 25 MB takes while a longer copy runs in the opposite
 * direction. */
static double milliseconds_against_traffic(bool is_to_device) {
    const size_t size = 25000000;
    void *host = NULL;
    CUevent events[2];
    float milliseconds = 0;
    CUdeviceptr buffer = gpu_alloc(4 * size);
    OK(cuMemHostAlloc(&host, 4 * size, 0));
    CUstream busy = gpu_stream();
    CUstream timed = gpu_stream();
    OK(cuEventCreate(&events[0], CU_EVENT_DEFAULT));
    OK(cuEventCreate(&events[1], CU_EVENT_DEFAULT));
    OK(is_to_device ? cuMemcpyDtoHAsync_v2(host, buffer, 4 * size, busy)
                    : cuMemcpyHtoDAsync_v2(buffer, host, 4 * size, busy));
    OK(cuEventRecord(events[0], timed));
    OK(is_to_device ? cuMemcpyHtoDAsync_v2(buffer, host, size, timed)
                    : cuMemcpyDtoHAsync_v2(host, buffer, size, timed));
    OK(cuEventRecord(events[1], timed));
    OK(cuStreamSynchronize(busy));
    OK(cuCtxSynchronize());
    OK(cuEventElapsedTime(&milliseconds, events[0], events[1]));
    OK(cuEventDestroy_v2(events[0]));
    OK(cuEventDestroy_v2(events[1]));
    return milliseconds;
}

Test(execution, each_direction_keeps_its_own_share_while_both_are_busy) {
    gpu_start("SIMGPU_DATA=0");
    cr_assert_float_eq(milliseconds_against_traffic(true), 1 / 0.55, 0.01);
    cr_assert_float_eq(milliseconds_against_traffic(false), 1 / 0.95, 0.01);
}

Test(execution, duplex_share_sets_both_directions) {
    gpu_start("SIMGPU_DATA=0 SIMGPU_FIGURES=duplex_share=0.5");
    cr_assert_float_eq(milliseconds_against_traffic(true), 2, 0.01);
    cr_assert_float_eq(milliseconds_against_traffic(false), 2, 0.01);
}

Test(execution, a_kernel_costs_its_bytes_and_three_microseconds) {
    gpu_start("");
    CUdeviceptr buffer = gpu_filled(900000, 0);
    uint64_t start_ns = simgpu_stats().clock_ns;
    OK(gpu_add(MIX, buffer, 900000, 1, NULL));
    OK(cuCtxSynchronize());
    cr_assert_eq(simgpu_stats().clock_ns - start_ns, 5000 + 2000 + 3000,
                 "read and written at 900 GB/s");
}

Test(execution, the_context_and_modules_take_device_memory) {
    size_t before = 0;
    size_t after = 0;
    size_t total = 0;
    gpu_start("SIMGPU_MEMORY=6GiB");
    OK(cuMemGetInfo_v2(&before, &total));
    gpu_kernel(MIX);
    OK(cuMemGetInfo_v2(&after, &total));
    cr_assert_eq(total - before, 100 * MIB);
    cr_assert_lt(after, before);
}

Test(execution, layouts_are_read_from_what_nvcc_builds) {
    CUmodule module = NULL;
    CUfunction function = NULL;
    size_t offset = 1;
    size_t size_bytes = 0;
    gpu_start("");
    OK(cuModuleLoad(&module, build_path("examples/kernels.fatbin")));
    OK(cuModuleGetFunction(&function, module, "adam"));
    OK(cuFuncGetParamInfo(function, 0, &offset, &size_bytes));
    cr_assert(offset == 0 && size_bytes == 40);
    EXPECT(cuFuncGetParamInfo(function, 1, &offset, &size_bytes), CUDA_ERROR_INVALID_VALUE);
}
