/* Tests of the automatic device limit while other programs use the card, and of memory that the
 * shim passes through to the driver. */
#include "tests/scenarios/scenario.h"

#include <dlfcn.h>

#define CARD "SIMGPU_MEMORY=128MiB MEMSHIM_HOST_LIMIT=256MiB "

static uint64_t held_bytes(void) {
    return simgpu_stats().device_frame_bytes;
}

static void start_beside(uint64_t neighbour_bytes) {
    gpu_vet_variables(CARD);
    gpu_configure(CARD);
    OK(cuInit(0));
    cr_assert(simgpu_take_memory(0, (int64_t)neighbour_bytes));
    gpu_start("");
    free_bytes();
}

/* Another project met this case: see vLLM's issue 56830. */
Test(shared_card, the_limit_grows_when_a_neighbour_leaves) {
    start_beside(96 * MIB);
    cr_assert(simgpu_take_memory(0, -96 * (int64_t)MIB));
    gpu_filled(96 * MIB, 1);
    cr_assert_eq(simgpu_stats().peak_host_frame_bytes, 0);
}

Test(shared_card, even_for_a_job_that_allocates_no_more) {
    cr_redirect_stderr();
    start_beside(96 * MIB);
    CUdeviceptr buffers[8];
    for (size_t i = 0; i < COUNT(buffers); i++) {
        buffers[i] = gpu_filled(4 * PAGE, 1);
    }
    cr_assert(simgpu_take_memory(0, -96 * (int64_t)MIB));
    for (size_t i = 0; i < 300; i++) {
        OK(gpu_add(VETTED_MIX, buffers[i % COUNT(buffers)], 4096, 1, NULL));
    }
    cr_assert_geq(held_bytes(), 64 * MIB);
    expect_said("other programs and the driver hold");
}

Test(shared_card, and_shrinks_when_one_arrives) {
    cr_redirect_stderr();
    start_beside(0);
    CUdeviceptr buffer = gpu_filled(160 * MIB, 1);
    for (int round = 0; round < 4; round++) {
        cr_assert(simgpu_take_memory(0, 8 * MIB), "round %d", round);
        for (int i = 0; i < 8; i++) {
            OK(cuCtxSynchronize());
        }
    }
    cr_assert(gpu_holds(buffer, 160 * MIB, 1));
}

Test(shared_card, a_job_that_fits_loses_nothing_to_a_neighbour) {
    cr_redirect_stderr();
    start_beside(0);
    CUdeviceptr buffer = gpu_filled(108 * MIB, 1);
    cr_assert(simgpu_take_memory(0, 16 * MIB));
    cr_assert_lt(free_bytes(), 4 * MIB);
    cr_assert_eq(link_bytes_to_use(buffer, 108 * MIB), 0);
    cr_assert_eq(simgpu_stats().peak_host_frame_bytes, 0);
    expect_said(NULL);
}

Test(shared_card, a_job_may_fit_by_using_the_headroom_and_else_leaves_it) {
    start_beside(0);
    gpu_filled(120 * MIB, 1);
    cr_assert_eq(simgpu_stats().peak_host_frame_bytes, 0);
    gpu_filled(32 * MIB, 1);
    for (int i = 0; i < 8; i++) {
        OK(cuCtxSynchronize());
    }
    cr_assert_leq(held_bytes(), 114 * MIB);
}

struct nvml_memory {
    unsigned long long total, free, used;
};

static struct nvml_memory ask_nvml(unsigned card) {
    void *nvml = dlopen(build_path("simgpu/libnvidia-ml.so.1"), RTLD_NOW);
    int (*get_handle)(unsigned, void **) = dlsym(nvml, "nvmlDeviceGetHandleByIndex_v2");
    int (*get_memory)(void *, struct nvml_memory *) = dlsym(nvml, "nvmlDeviceGetMemoryInfo");
    void *handle = NULL;
    struct nvml_memory memory;
    cr_assert(get_handle(card, &handle) == 0 && get_memory(handle, &memory) == 0);
    return memory;
}

Test(shared_card, nvml_agrees_with_cuda_once_that_has_started) {
    static const char machine[] = SMALL "SIMGPU_DEVICES=2 CUDA_VISIBLE_DEVICES=1";
    gpu_vet_variables(machine);
    gpu_configure(machine);
    cr_assert_eq(ask_nvml(1).total, 24 * GIB);
    gpu_start("");
    gpu_alloc(PAGE);
    struct nvml_memory memory = ask_nvml(1);
    cr_assert(memory.total == LIMIT && memory.free == free_bytes() && memory.used == PAGE);
    cr_assert_eq(ask_nvml(0).total, 24 * GIB);
}

/* Another project met this case: see HAMi-core's issue 187. */
Test(passed_through, memory_counts_until_its_last_mapping_and_reference_are_gone) {
    gpu_start(SMALL);
    CUmemGenericAllocationHandle handle = 0;
    CUdeviceptr start = 0;
    OK(cuMemAddressReserve(&start, 2 * PAGE, 0, 0, 0));
    OK(cuMemCreate(&handle, PAGE, &DEVICE_FRAME, 0));
    OK(cuMemMap(start, PAGE, 0, handle, 0));
    OK(cuMemMap(start + PAGE, PAGE, 0, handle, 0));
    OK(cuMemRelease(handle));
    OK(cuMemUnmap(start, PAGE));
    cr_assert_neq(cuMemUnmap(start + PAGE, PAGE / 2), CUDA_SUCCESS);
    cr_assert_eq(free_bytes(), LIMIT - PAGE);
    OK(cuMemRetainAllocationHandle(&handle, (void *)(start + PAGE)));
    OK(cuMemUnmap(start + PAGE, PAGE));
    cr_assert_eq(free_bytes(), LIMIT - PAGE);
    OK(cuMemRelease(handle));
    cr_assert_eq(free_bytes(), LIMIT);
}

Test(passed_through, much_of_it_is_said_with_the_reason) {
    cr_redirect_stderr();
    gpu_start(SMALL);
    OK(cuMemCreate(&(CUmemGenericAllocationHandle){0}, 2 * PAGE, &DEVICE_FRAME, 0));
    expect_said("4.0 MiB of device memory is left to the driver and cannot be offloaded, because "
                "the program makes it with cuMemCreate");
}
