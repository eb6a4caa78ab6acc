/* Tests that simgpu refuses or faults wherever real hardware would. If simgpu were more lenient, a
 * test that passes on it would prove nothing. */
#include "tests/support/gpu.h"

#include <criterion/criterion.h>
#include <criterion/redirect.h>

#define PAGE (2 * MIB)

static const CUmemAccessDesc read_write = {{CU_MEM_LOCATION_TYPE_DEVICE, 0},
                                           CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
static CUdeviceptr base;

static void set_up(void) {
    cr_redirect_stderr();
    gpu_start("SIMGPU_MEMORY=64MiB");
    OK(cuMemAddressReserve(&base, 4 * PAGE, 0, 0, 0));
}

TestSuite(refusals, .init = set_up);

static CUresult try_frame(CUmemGenericAllocationHandle *frame, CUmemLocation location,
                          size_t size_bytes) {
    return cuMemCreate(
        frame, size_bytes,
        &(CUmemAllocationProp){.type = CU_MEM_ALLOCATION_TYPE_PINNED, .location = location}, 0);
}

static CUmemGenericAllocationHandle map_new(CUdeviceptr address, CUmemLocationType type) {
    CUmemGenericAllocationHandle frame = 0;
    OK(try_frame(&frame, (CUmemLocation){type, 0}, PAGE));
    OK(cuMemMap(address, PAGE, 0, frame, 0));
    OK(cuMemSetAccess(address, PAGE, &read_write, 1));
    OK(cuMemSetAccess(address, PAGE, &(CUmemAccessDesc){{type, 0}, read_write.flags}, 1));
    return frame;
}

Test(refusals, mappings_are_whole_and_never_overlap) {
    CUmemGenericAllocationHandle frame = 0;
    EXPECT(try_frame(&frame, (CUmemLocation){CU_MEM_LOCATION_TYPE_DEVICE, 0}, MIB),
           CUDA_ERROR_INVALID_VALUE);
    EXPECT(try_frame(&frame, (CUmemLocation){CU_MEM_LOCATION_TYPE_HOST_NUMA, -1}, PAGE),
           CUDA_ERROR_INVALID_VALUE);
    EXPECT(try_frame(&frame, (CUmemLocation){CU_MEM_LOCATION_TYPE_DEVICE, 0}, 64 * MIB),
           CUDA_ERROR_OUT_OF_MEMORY);
    OK(try_frame(&frame, (CUmemLocation){CU_MEM_LOCATION_TYPE_DEVICE, 0}, 2 * PAGE));
    EXPECT(cuMemMap(base, PAGE, PAGE, frame, 0), CUDA_ERROR_INVALID_VALUE);
    EXPECT(cuMemMap(base + 3 * PAGE, 2 * PAGE, 0, frame, 0), CUDA_ERROR_INVALID_VALUE);
    OK(cuMemMap(base, 2 * PAGE, 0, frame, 0));
    EXPECT(cuMemMap(base + PAGE, 2 * PAGE, 0, frame, 0), CUDA_ERROR_INVALID_VALUE);
    EXPECT(cuMemUnmap(base, PAGE), CUDA_ERROR_INVALID_VALUE);
    EXPECT(cuMemAddressFree(base, 4 * PAGE), CUDA_ERROR_INVALID_VALUE);
    OK(cuMemRelease(frame));
    EXPECT(cuMemRelease(frame), CUDA_ERROR_INVALID_VALUE);
}

Test(refusals, touching_an_unmapped_page_is_a_sticky_fault) {
    OK(gpu_add(MIX, base, 4, 1, NULL));
    EXPECT(cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
    EXPECT(cuMemAlloc_v2(&base, 4), CUDA_ERROR_ILLEGAL_ADDRESS);
    EXPECT(cuCtxCreate_v2(&(CUcontext){NULL}, 0, 0), CUDA_ERROR_ILLEGAL_ADDRESS);
}

Test(refusals, a_new_mapping_has_no_access) {
    CUmemGenericAllocationHandle frame = map_new(base, CU_MEM_LOCATION_TYPE_DEVICE);
    OK(cuMemMap(base + PAGE, PAGE, 0, frame, 0));
    OK(gpu_add(MIX, base + PAGE, 4, 1, NULL));
    EXPECT(cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
}

Test(refusals, a_remap_under_queued_work_is_a_fault) {
    map_new(base, CU_MEM_LOCATION_TYPE_DEVICE);
    OK(gpu_add(MIX, base, 4, 1, NULL));
    OK(cuMemUnmap(base, PAGE));
    map_new(base, CU_MEM_LOCATION_TYPE_DEVICE);
    EXPECT(cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
}

Test(refusals, an_unmap_under_running_work_is_a_fault) {
    map_new(base, CU_MEM_LOCATION_TYPE_HOST_NUMA);
    OK(gpu_add(MIX, base, PAGE, 1, NULL));
    EXPECT(cuStreamQuery(NULL), CUDA_ERROR_NOT_READY);
    OK(cuMemUnmap(base, PAGE));
    EXPECT(cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
}

Test(refusals, transfers_across_tiers_or_without_a_direction) {
    char byte = 0;
    map_new(base, CU_MEM_LOCATION_TYPE_DEVICE);
    map_new(base + PAGE, CU_MEM_LOCATION_TYPE_HOST_NUMA);
    EXPECT(cuMemsetD8_v2(base + PAGE - 1, 0, 2), CUDA_ERROR_INVALID_VALUE);
    EXPECT(cuMemcpyDtoD_v2(base, base + PAGE - 1, 2), CUDA_ERROR_INVALID_VALUE);
    EXPECT(cuMemcpy((CUdeviceptr)&byte, base + PAGE, 1), CUDA_ERROR_INVALID_VALUE);
    OK(cuMemcpyDtoH_v2(&byte, base + PAGE, 1));
    cr_assert_neq(byte, 0, "fresh frames hold garbage");
}

Test(refusals, a_copy_on_a_host_frame_without_access_for_the_cpu_is_a_fault) {
    const CUmemAccessDesc cpu = {{CU_MEM_LOCATION_TYPE_HOST_NUMA, 0},
                                 CU_MEM_ACCESS_FLAGS_PROT_NONE};
    map_new(base, CU_MEM_LOCATION_TYPE_HOST_NUMA);
    map_new(base + PAGE, CU_MEM_LOCATION_TYPE_DEVICE);
    EXPECT(cuMemSetAccess(base + PAGE, PAGE, &cpu, 1), CUDA_ERROR_INVALID_VALUE);
    OK(cuMemSetAccess(base, PAGE, &cpu, 1));
    OK(cuMemcpyDtoDAsync_v2(base + PAGE, base, 4, NULL));
    EXPECT(cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS);
}

Test(refusals, mapped_memory_is_not_ordinary_memory) {
    CUcontext context = (CUcontext)1;
    size_t size_bytes = 0;
    map_new(base, CU_MEM_LOCATION_TYPE_DEVICE);
    map_new(base + PAGE, CU_MEM_LOCATION_TYPE_DEVICE);
    EXPECT(cuIpcGetMemHandle(&(CUipcMemHandle){0}, base), CUDA_ERROR_INVALID_VALUE);
    OK(cuPointerGetAttribute(&context, CU_POINTER_ATTRIBUTE_CONTEXT, base));
    OK(cuMemGetAddressRange_v2(NULL, &size_bytes, base));
    cr_assert(context == NULL && size_bytes == PAGE);
}

static void expect_ruined(CUresult (*misstep)(CUstream), CUresult error) {
    CUstream stream = gpu_stream();
    CUgraph graph = NULL;
    OK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    EXPECT(misstep(stream), error);
    EXPECT(cuStreamEndCapture(stream, &graph), CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
}

static CUresult allocate(CUstream stream) {
    (void)stream;
    return cuMemAlloc_v2(&base, 4);
}

static CUresult wait_for_context(CUstream stream) {
    (void)stream;
    return cuCtxSynchronize();
}

Test(refusals, waits_and_unsafe_calls_ruin_a_capture) {
    expect_ruined(allocate, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    expect_ruined(wait_for_context, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    expect_ruined(cuStreamQuery, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    expect_ruined(cuStreamSynchronize, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

Test(refusals, no_unmap_during_a_capture_even_a_relaxed_one) {
    map_new(base, CU_MEM_LOCATION_TYPE_DEVICE);
    OK(cuStreamBeginCapture_v2(gpu_stream(), CU_STREAM_CAPTURE_MODE_RELAXED));
    map_new(base + PAGE, CU_MEM_LOCATION_TYPE_DEVICE);
    EXPECT(cuMemUnmap(base, PAGE), CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
}

Test(refusals, a_tensor_that_lost_its_contents_faults) {
    char byte = 0;
    map_new(base, CU_MEM_LOCATION_TYPE_DEVICE);
    simgpu_note_tensor(base, 4096);
    OK(cuMemsetD8_v2(base, 1, 4096));
    OK(cuMemcpyDtoH_v2(&byte, base, 1));
    OK(cuMemUnmap(base, PAGE));
    map_new(base, CU_MEM_LOCATION_TYPE_DEVICE);
    EXPECT(cuMemcpyDtoH_v2(&byte, base, 1), CUDA_ERROR_ILLEGAL_ADDRESS);
}

/* The frame that is mapped in holds the same tensor's bytes, but from before the latest write. */
Test(refusals, a_tensor_that_lost_only_its_latest_write_faults) {
    char byte = 0;
    map_new(base, CU_MEM_LOCATION_TYPE_DEVICE);
    CUmemGenericAllocationHandle older = map_new(base + PAGE, CU_MEM_LOCATION_TYPE_DEVICE);
    simgpu_note_tensor(base, PAGE);
    OK(cuMemsetD8_v2(base, 1, PAGE));
    OK(cuMemcpyDtoD_v2(base + PAGE, base, PAGE));
    OK(cuMemsetD8_v2(base + 4096, 1, 1));
    OK(cuCtxSynchronize());
    OK(cuMemUnmap(base, PAGE));
    OK(cuMemMap(base, PAGE, 0, older, 0));
    OK(cuMemSetAccess(base, PAGE, &read_write, 1));
    OK(cuMemcpyDtoH_v2(&byte, base, 1));
    EXPECT(cuMemcpyDtoH_v2(&byte, base + 4096, 1), CUDA_ERROR_ILLEGAL_ADDRESS);
}

Test(refusals, two_pages_of_a_tensor_that_changed_places_fault) {
    char byte = 0;
    map_new(base, CU_MEM_LOCATION_TYPE_DEVICE);
    CUmemGenericAllocationHandle second = map_new(base + PAGE, CU_MEM_LOCATION_TYPE_DEVICE);
    simgpu_note_tensor(base, 2 * PAGE);
    OK(cuMemsetD8_v2(base, 1, 2 * PAGE));
    OK(cuCtxSynchronize());
    OK(cuMemUnmap(base, PAGE));
    OK(cuMemMap(base, PAGE, 0, second, 0));
    OK(cuMemSetAccess(base, PAGE, &read_write, 1));
    EXPECT(cuMemcpyDtoH_v2(&byte, base, 1), CUDA_ERROR_ILLEGAL_ADDRESS);
}

/* Queues a copy to `target` that runs only after its source memory has been reused for another
 * tensor. Returns the result of waiting for the copy. */
static CUresult copy_too_late(CUdeviceptr target) {
    CUstream late = gpu_stream();
    uint32_t *flag = gpu_flag();
    simgpu_note_tensor(base, PAGE);
    OK(cuMemsetD8_v2(base, 1, PAGE));
    OK(cuStreamSynchronize(NULL));
    OK(cuStreamWaitValue32_v2(late, (CUdeviceptr)flag, 1, CU_STREAM_WAIT_VALUE_EQ));
    OK(cuMemcpyDtoDAsync_v2(target, base, PAGE, late));
    simgpu_note_tensor(base, PAGE);
    OK(cuMemsetD8_v2(base, 2, PAGE));
    OK(cuStreamSynchronize(NULL));
    __atomic_store_n(flag, 1, __ATOMIC_RELEASE);
    return cuStreamSynchronize(late);
}

Test(refusals, a_late_copy_into_a_tensor_faults) {
    map_new(base, CU_MEM_LOCATION_TYPE_DEVICE);
    EXPECT(copy_too_late(gpu_alloc(PAGE)), CUDA_ERROR_ILLEGAL_ADDRESS);
}

Test(refusals, a_late_copy_into_a_bare_frame_faults_only_if_the_frame_is_used) {
    char byte = 0;
    map_new(base, CU_MEM_LOCATION_TYPE_DEVICE);
    CUmemGenericAllocationHandle frame = map_new(base + PAGE, CU_MEM_LOCATION_TYPE_DEVICE);
    simgpu_note_tensor(base + PAGE, -(int64_t)PAGE);
    OK(copy_too_late(base + PAGE));
    simgpu_note_tensor(base, PAGE);
    OK(cuMemsetD8_v2(base, 3, PAGE));
    OK(cuMemcpyDtoH_v2(&byte, base, 1));
    OK(cuMemUnmap(base, PAGE));
    OK(cuMemMap(base, PAGE, 0, frame, 0));
    OK(cuMemSetAccess(base, PAGE, &read_write, 1));
    EXPECT(cuMemcpyDtoH_v2(&byte, base, 1), CUDA_ERROR_ILLEGAL_ADDRESS);
}

Test(refusals, any_call_can_be_made_to_fail) {
    simgpu_fail("cuCtxSynchronize", 1, 1, CUDA_ERROR_UNKNOWN);
    OK(cuCtxSynchronize());
    EXPECT(cuCtxSynchronize(), CUDA_ERROR_UNKNOWN);
    OK(cuCtxSynchronize());
}

Test(refusals, code_that_it_cannot_run_or_read) {
    CUmodule module = NULL;
    EXPECT(cuModuleLoadData(&module, ".version 8.0\n.target sm_60\n.entry f() { sin.f32 %a, %b; }"),
           CUDA_ERROR_INVALID_PTX);
    EXPECT(cuModuleLoadData(&module, "not a module, whatever else it may be"),
           CUDA_ERROR_INVALID_IMAGE);
}
