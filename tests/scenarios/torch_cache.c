/* Rule 9: PyTorch's cache and its expandable segments, known only by their calls. */
#include "tests/process/programs/c10_cuda.h"
#include "tests/scenarios/scenario.h"

#define SEGMENT (2 * PAGE)

struct pool_id graph_pool_handle(void) {
    return (struct pool_id){{0, 42}};
}

static CUdeviceptr tensor_of(size_t size_bytes) {
    CUdeviceptr address = 0;
    OK(torch_allocate(&address, size_bytes));
    gpu_tensor_event(address, (int64_t)size_bytes);
    OK(cuMemsetD8_v2(address, 1, size_bytes));
    return address;
}

/* The device is full, and half of it is cache. */
static CUdeviceptr fill_with_cache(void) {
    tensor_of(SEGMENT);
    CUdeviceptr cached = tensor_of(SEGMENT);
    gpu_tensor_event(cached, -(int64_t)SEGMENT);
    return cached;
}

Test(torch_cache, is_dropped_before_anything_is_pinned) {
    cr_redirect_stderr();
    gpu_start(SMALL "MEMSHIM_LOG=summary");
    CUdeviceptr cached = fill_with_cache();
    EXPECT(torch_allocate(&(CUdeviceptr){0}, SEGMENT), CUDA_ERROR_OUT_OF_MEMORY);
    OK(cuMemFree_v2(cached));
    tensor_of(SEGMENT);
    cr_assert_eq(simgpu_stats().peak_host_frame_bytes, 0);
    cr_assert_eq(simgpu_stats().unmaps, 0, "its frames were kept for the second try");
    expect_said(NULL);
}

Test(torch_cache, the_second_try_is_never_refused) {
    gpu_start(SMALL);
    fill_with_cache();
    EXPECT(torch_allocate(&(CUdeviceptr){0}, SEGMENT), CUDA_ERROR_OUT_OF_MEMORY);
    tensor_of(SEGMENT);
}

Test(torch_cache, nor_is_a_caller_that_would_not_try_again) {
    gpu_start(SMALL);
    fill_with_cache();
    OK(torch_allocate_uncached(&(CUdeviceptr){0}, LIMIT));
    gpu_alloc(LIMIT);
}

/* PyTorch 159674 */
Test(torch_cache, nor_a_program_with_pools_of_its_own) {
    gpu_start(SMALL);
    cr_assert_eq(torch_make_pool(), 42);
    fill_with_cache();
    tensor_of(SEGMENT);
}

Test(torch_cache, nor_a_capture) {
    gpu_start(SMALL);
    fill_with_cache();
    CUstream stream = gpu_stream();
    OK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_RELAXED));
    OK(torch_allocate(&(CUdeviceptr){0}, SEGMENT));
    OK(cuStreamEndCapture(stream, &(CUgraph){NULL}));
}

Test(torch_cache, nor_a_job_with_nothing_to_drop) {
    gpu_start(SMALL);
    for (int i = 0; i < 6; i++) {
        tensor_of(SEGMENT);
    }
}

Test(torch_cache, a_job_that_overflows_drops_it_too_but_keeps_its_grace) {
    gpu_start(SMALL);
    uint32_t *read = gpu_flag();
    tensor_of(2 * LIMIT);
    CUdeviceptr cached = tensor_of(LIMIT);
    gpu_tensor_event(cached, -(int64_t)LIMIT);
    EXPECT(torch_allocate(&(CUdeviceptr){0}, 2 * LIMIT), CUDA_ERROR_OUT_OF_MEMORY);
    OK(cuMemFree_v2(cached));
    OK(cuMemsetD8_v2(tensor_of(2 * LIMIT), 2, 2 * LIMIT));
    OK(gpu_launch(MIX, &(struct mix_args){read, (uint32_t *)cached, 1, 1, 0, 0}, NULL));
    launch_elsewhere(4);
    OK(cuCtxSynchronize());
    cr_assert_eq(*read, 0x01010101);
    cr_assert_eq(gpu_alloc(LIMIT), cached, "and then its addresses are used again");
}

static void map(CUdeviceptr address, size_t size_bytes) {
    CUmemGenericAllocationHandle handle = 0;
    OK(torch_create(&handle, size_bytes));
    OK(cuMemMap(address, size_bytes, 0, handle, 0));
    OK(cuMemSetAccess(address, size_bytes,
                      &(CUmemAccessDesc){DEVICE_FRAME.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE},
                      1));
    OK(cuMemRelease(handle));
}

static CUdeviceptr reserve(size_t size_bytes) {
    CUdeviceptr start = 0;
    OK(torch_reserve(&start, size_bytes));
    return start;
}

Test(segments, are_offloaded_on_any_number_of_streams) {
    gpu_start("MEMSHIM_DEVICE_LIMIT=8MiB MEMSHIM_HOST_LIMIT=160MiB");
    CUdeviceptr starts[64];
    for (uint32_t i = 0; i < COUNT(starts); i++) {
        starts[i] = reserve(190 * MIB);
        map(starts[i], PAGE);
        OK(cuMemsetD32_v2(starts[i], i, PAGE / 4));
    }
    for (uint32_t i = 0; i < COUNT(starts); i++) {
        OK(gpu_add(VETTED_MIX, starts[i], 4096, 1, NULL));
        cr_assert(gpu_holds(starts[i], 4096, i + 1));
    }
    cr_assert_eq(simgpu_stats().peak_device_frame_bytes, LIMIT);
}

Test(segments, no_tensor_outgrows_its_segment) {
    gpu_start(SMALL);
    CUmemGenericAllocationHandle handle = 0;
    reserve(2 * PAGE);
    OK(torch_create(&handle, PAGE));
    EXPECT(torch_create(&handle, PAGE), CUDA_ERROR_OUT_OF_MEMORY);
}

Test(segments, one_that_is_imported_is_left_to_the_driver) {
    gpu_start(SMALL);
    CUmemGenericAllocationHandle foreign = 0;
    CUdeviceptr start = reserve(LIMIT);
    OK(cuMemCreate(&foreign, PAGE, &DEVICE_FRAME, 0));
    OK(cuMemMap(start, PAGE, 0, foreign, 0));
    OK(cuMemSetAccess(start, PAGE,
                      &(CUmemAccessDesc){DEVICE_FRAME.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE},
                      1));
    OK(cuMemsetD32_v2(start, 5, PAGE / 4));
    push_everything_out();
    cr_assert(gpu_holds(start, PAGE, 5));
    OK(cuMemUnmap(start, PAGE));
    OK(cuMemAddressFree(start, LIMIT));
    cr_assert(gpu_holds(gpu_filled(LIMIT, 6), LIMIT, 6));
}

static void expect_range(CUdeviceptr address, CUdeviceptr start, size_t size_bytes) {
    CUdeviceptr found = 0;
    size_t found_bytes = 0;
    OK(cuMemGetAddressRange_v2(&found, &found_bytes, address));
    cr_assert(found == start && found_bytes == size_bytes, "%#llx + %zu", found, found_bytes);
}

static CUresult register_buffer(CUdeviceptr address) {
    return cuPointerSetAttribute(&(unsigned){1}, CU_POINTER_ATTRIBUTE_SYNC_MEMOPS, address);
}

static void expect_only_the_tensor_is_registered(CUdeviceptr tensor) {
    gpu_tensor_event(tensor, MIB);
    expect_range(tensor + 512, tensor, MIB);
    OK(register_buffer(tensor));
    gpu_tensor_event(tensor, -(int64_t)MIB);
    gpu_tensor_event(tensor, MIB);
    OK(cuMemsetD8_v2(tensor, 1, MIB));
    gpu_churn(2 * LIMIT);
    cr_assert_eq(link_bytes_to_use(tensor, MIB), 0, "a registration outlasts its tensor");
}

Test(segments, ranges_and_registration_concern_the_buffer) {
    gpu_start(SMALL);
    CUdeviceptr start = reserve(8 * LIMIT);
    for (size_t i = 0; i < 4; i++) {
        map(start + i * SEGMENT, SEGMENT);
    }
    expect_range(start + SEGMENT + 512, start + SEGMENT, SEGMENT);
    expect_only_the_tensor_is_registered(start + 3 * SEGMENT);
    OK(cuMemUnmap(start, 4 * SEGMENT));
    EXPECT(cuMemGetAddressRange_v2(NULL, NULL, start), CUDA_ERROR_NOT_FOUND);
    cr_assert_eq(link_bytes_to_use(push_everything_out(), LIMIT), 0, "the pin went with it");
}

/* UCX PR 6739 */
Test(registration, of_a_tensor_in_an_allocation_that_is_larger_than_the_device) {
    gpu_start(SMALL);
    expect_only_the_tensor_is_registered(gpu_alloc(2 * LIMIT) + 7 * PAGE);
}

Test(registration, says_why_it_fails_where_the_buffer_is_not_known) {
    cr_redirect_stderr();
    gpu_start(SMALL);
    EXPECT(register_buffer(gpu_alloc(2 * LIMIT)), CUDA_ERROR_OUT_OF_MEMORY);
    expect_said("that is its whole allocation");
}
