/* Tests of the remaining parts of the driver API on memory that is partly on the host, and of
 * drivers and cards that lack a feature. */
#include "tests/scenarios/scenario.h"

#include <stdlib.h>
#include <string.h>

Test(features, pointer_queries_answer_as_for_ordinary_memory) {
    CUcontext context = gpu_start(SMALL);
    gpu_alloc(100);
    CUdeviceptr buffer = gpu_filled(2 * LIMIT + 4, 0);
    CUdeviceptr inside = buffer + 2 * LIMIT;
    CUcontext owner = NULL;
    unsigned type = 0;
    CUdeviceptr start = 0;
    size_t size_bytes = 0;
    OK(cuPointerGetAttributes(
        2, (CUpointer_attribute[]){CU_POINTER_ATTRIBUTE_CONTEXT, CU_POINTER_ATTRIBUTE_MEMORY_TYPE},
        (void *[]){&owner, &type}, inside));
    OK(cuMemGetAddressRange_v2(&start, &size_bytes, inside));
    cr_assert(owner == context && type == CU_MEMORYTYPE_DEVICE && start == buffer &&
              size_bytes == 2 * LIMIT + 4);
    EXPECT(cuPointerGetAttribute(&start, CU_POINTER_ATTRIBUTE_HOST_POINTER, inside),
           CUDA_ERROR_INVALID_VALUE);
    OK(cuMemFree_v2(buffer));
    EXPECT(cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, inside),
           CUDA_ERROR_INVALID_VALUE);
}

Test(features, pitched_3d_and_batched_transfers_cross_tiers) {
    enum { WIDTH = 3000, ROWS = 100, SLICES = 50, BYTES = WIDTH * ROWS * SLICES };
    gpu_start(SMALL);
    CUdeviceptr volume = 0;
    size_t pitch = 0;
    char *sent = malloc(BYTES);
    char *back = calloc(1, BYTES);
    for (size_t i = 0; i < BYTES; i++) {
        sent[i] = (char)(i % 251);
    }
    OK(cuMemAllocPitch_v2(&volume, &pitch, WIDTH, ROWS * SLICES, 4));
    OK(cuMemsetD2D16_v2(volume, pitch, 0x0707, pitch / 2, ROWS * SLICES));
    OK(cuMemcpy3D_v2(&(CUDA_MEMCPY3D){.srcMemoryType = CU_MEMORYTYPE_HOST,
                                      .srcHost = sent,
                                      .srcPitch = WIDTH,
                                      .srcHeight = ROWS,
                                      .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
                                      .dstDevice = volume,
                                      .dstPitch = pitch,
                                      .dstHeight = ROWS,
                                      .WidthInBytes = WIDTH,
                                      .Height = ROWS,
                                      .Depth = SLICES}));
    OK(cuMemcpy2D_v2(&(CUDA_MEMCPY2D){.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                                      .srcDevice = volume,
                                      .srcPitch = pitch,
                                      .dstMemoryType = CU_MEMORYTYPE_HOST,
                                      .dstHost = back,
                                      .dstPitch = WIDTH,
                                      .WidthInBytes = WIDTH,
                                      .Height = ROWS * SLICES}));
    cr_assert_eq(memcmp(sent, back, BYTES), 0);
    skip_without_batched_copies();
    CUstream stream = gpu_stream();
    CUdeviceptr last_row = volume + (ROWS * SLICES - 1) * pitch;
    OK(cuMemcpyBatchAsync_v2(
        (CUdeviceptr[]){(CUdeviceptr)back, (CUdeviceptr)back + 8},
        (CUdeviceptr[]){volume + WIDTH, last_row + WIDTH}, (size_t[]){8, 8}, 2,
        &(CUmemcpyAttributes){.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM}, &(size_t){0}, 1,
        stream));
    OK(cuStreamSynchronize(stream));
    cr_assert_eq(memcmp(back, "\7\7\7\7\7\7\7\7\7\7\7\7\7\7\7\7", 16), 0);
    OK(cuMemcpy3DBatchAsync_v2(
        1,
        &(CUDA_MEMCPY3D_BATCH_OP){
            .src = {CU_MEMCPY_OPERAND_TYPE_POINTER, {.ptr = {volume, pitch, ROWS, {0}}}},
            .dst = {CU_MEMCPY_OPERAND_TYPE_POINTER, {.ptr = {.ptr = (CUdeviceptr)back}}},
            .extent = {WIDTH, ROWS, SLICES},
            .srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_STREAM},
        0, stream));
    OK(cuStreamSynchronize(stream));
    cr_assert_eq(memcmp(sent, back, BYTES), 0);
    free(sent);
    free(back);
}

Test(features, pools_are_offloaded_and_keep_their_statistics) {
    gpu_start(SMALL "SIMGPU_MEMORY=16MiB");
    CUmemoryPool pool = NULL;
    CUdeviceptr buffer = 0;
    cuuint64_t used = 1;
    cuuint64_t high = 0;
    OK(cuMemPoolCreate(&pool, &(CUmemPoolProps){.allocType = CU_MEM_ALLOCATION_TYPE_PINNED,
                                                .location = {CU_MEM_LOCATION_TYPE_DEVICE, 0}}));
    OK(cuMemAllocFromPoolAsync(&buffer, 32 * MIB, pool, NULL));
    OK(cuMemsetD32Async(buffer, 4, 8 * MIB, NULL));
    cr_assert(gpu_holds(buffer, 32 * MIB, 4));
    OK(cuMemFreeAsync(buffer, NULL));
    OK(cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_USED_MEM_CURRENT, &used));
    OK(cuMemPoolGetAttribute(pool, CU_MEMPOOL_ATTR_USED_MEM_HIGH, &high));
    cr_assert(used == 0 && high == 32 * MIB);
    OK(cuStreamSynchronize(NULL));
    OK(cuMemPoolTrimTo(pool, 0));
    cr_assert_eq(simgpu_stats().host_frame_bytes, 0);
}

Test(features, managed_memory_is_passed_through) {
    gpu_start(SMALL);
    CUdeviceptr managed = 0;
    OK(cuMemAllocManaged(&managed, 4096, CU_MEM_ATTACH_GLOBAL));
    *(uint32_t *)managed = 4;
    OK(gpu_add(MIX, managed, 4, 1, NULL));
    OK(cuCtxSynchronize());
    cr_assert_eq(*(uint32_t *)managed, 5);
    OK(cuMemFree_v2(managed));
}

Test(features, a_peer_reaches_pages_after_every_remap) {
    CUcontext first = gpu_start(SMALL "SIMGPU_DEVICES=2");
    CUcontext second = NULL;
    CUdeviceptr buffer = gpu_filled(2 * PAGE, 0);
    OK(cuDevicePrimaryCtxRetain(&second, 1));
    OK(cuCtxSetCurrent(second));
    OK(cuCtxEnablePeerAccess(first, 0));
    for (int round = 0; round < 3; round++) {
        OK(cuCtxSetCurrent(second));
        OK(gpu_add(VETTED_MIX, buffer, 2 * PAGE, 1, NULL));
        OK(cuCtxSetCurrent(first));
        push_everything_out();
        OK(cuCtxSynchronize_v2(second));
        link_bytes_to_use(buffer, 2 * PAGE);
    }
    OK(cuCtxSetCurrent(second));
    CUdeviceptr copy = gpu_alloc(2 * PAGE);
    OK(cuMemcpyPeer(copy, second, buffer, first, 2 * PAGE));
    cr_assert(gpu_holds(copy, 2 * PAGE, 3));
}

Test(features, destroying_or_resetting_a_context_frees_its_memory) {
    CUcontext primary = gpu_start(SMALL);
    for (int round = 0; round < 4; round++) {
        CUcontext own = NULL;
        OK(round % 2 == 0 ? cuCtxCreate_v2(&own, 0, 0) : cuCtxSetCurrent(primary));
        CUdeviceptr buffer = gpu_filled(LIMIT, 1);
        push_everything_out();
        OK(gpu_add(VETTED_MIX, buffer, LIMIT, 1, gpu_stream()));
        OK(own != NULL ? cuCtxDestroy_v2(own) : cuDevicePrimaryCtxReset_v2(0));
        struct simgpu_stats stats = simgpu_stats();
        cr_assert_eq(stats.device_frame_bytes + stats.host_frame_bytes + stats.events, 0);
        OK(cuDevicePrimaryCtxRetain(&primary, 0));
    }
}

/* Another project met this case: see torch_memory_saver's issue 88. */
Test(features, a_registered_buffer_comes_to_the_device_and_stays) {
    gpu_start(SMALL);
    CUdeviceptr registered = gpu_filled(PAGE, 5);
    push_everything_out();
    OK(cuPointerSetAttribute(&(unsigned){1}, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, registered));
    push_everything_out();
    cr_assert_eq(link_bytes_to_use(registered, PAGE), 0);
    cr_assert(gpu_holds(registered, PAGE, 5));
    EXPECT(
        cuPointerSetAttribute(&(unsigned){1}, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, gpu_alloc(LIMIT)),
        CUDA_ERROR_OUT_OF_MEMORY);
}

static void expect_managed(const char *variables) {
    gpu_start(variables);
    CUdeviceptr buffer = gpu_filled(32 * MIB, 1);
    OK(gpu_add(VETTED_MIX, buffer, 32 * MIB, 1, CU_STREAM_PER_THREAD));
    cr_assert(gpu_holds(buffer, 32 * MIB, 2));
}

static void expect_observed(const char *variables, const char *message) {
    cr_redirect_stderr();
    gpu_start(variables);
    CUdeviceptr buffer = 0;
    EXPECT(cuMemAlloc_v2(&buffer, 32 * MIB), CUDA_ERROR_OUT_OF_MEMORY);
    cr_assert(gpu_holds(gpu_filled(PAGE, 1), PAGE, 1));
    cr_assert_eq(simgpu_stats().peak_device_frame_bytes, 0);
    expect_said(message);
}

#define TINY_CARD "SIMGPU_MEMORY=16MiB "

Test(drivers, cuda_12_2_has_no_layouts_but_is_managed) {
    expect_managed(TINY_CARD "SIMGPU_DRIVER=12020");
}

Test(drivers, cuda_12_4) {
    expect_managed(TINY_CARD "SIMGPU_DRIVER=12040");
}

Test(drivers, cuda_12_8) {
    expect_managed(TINY_CARD "SIMGPU_DRIVER=12080");
}

Test(drivers, a_card_whose_tma_reads_host_pages) {
    expect_managed(TINY_CARD "SIMGPU_PROFILE=h100");
}

Test(drivers, one_whose_tma_does_not) {
    expect_observed(
        TINY_CARD "SIMGPU_PROFILE=h100 SIMGPU_HOST_TMA=0",
        "TMA could not be shown to read and write host-backed pages (CUDA_ERROR_ILLEGAL_ADDRESS");
}

Test(drivers, one_that_refuses_the_optional_flags) {
    expect_managed(TINY_CARD "SIMGPU_OPTIONAL_FLAGS=0");
    cr_assert_gt(simgpu_stats().device_frame_bytes, 0);
    EXPECT(cuIpcGetMemHandle(&(CUipcMemHandle){0}, gpu_alloc(4)), CUDA_ERROR_NOT_SUPPORTED);
}

Test(drivers, one_that_stops_giving_device_frames_is_named) {
    cr_redirect_stderr();
    gpu_start(SMALL);
    simgpu_fail("cuMemCreate", 0, 1, CUDA_ERROR_NOT_PERMITTED);
    cr_assert(gpu_holds(gpu_filled(LIMIT, 1), LIMIT, 1));
    expect_said("allocating device memory failed with CUDA_ERROR_NOT_PERMITTED");
}

Test(drivers, cuda_12_1) {
    expect_observed(TINY_CARD "SIMGPU_DRIVER=12010", "older than CUDA 12.2");
}

Test(drivers, a_machine_without_host_frames) {
    expect_observed(TINY_CARD "SIMGPU_HOST_FRAMES=0",
                    "cannot back device addresses with host memory");
}

Test(drivers, observe_mode_passes_everything_through) {
    expect_observed(TINY_CARD "MEMSHIM_MODE=observe", NULL);
}
