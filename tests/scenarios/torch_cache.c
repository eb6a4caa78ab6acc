/* Tests of safety rule 9 (a job that fits is as fast and pins next to nothing) with PyTorch's cache
 * and its expandable segments. The shim knows of both only through the calls that PyTorch makes,
 * which c10_cuda.h imitates. */
#include "tests/process/programs/c10_cuda.h"
#include "tests/scenarios/scenario.h"

#include <pthread.h>
#include <unistd.h>

#define SEGMENT (2 * PAGE)

static CUdeviceptr cached, temporary;
static int times_emptied;

static void empty_cache(void) {
    __atomic_add_fetch(&times_emptied, 1, __ATOMIC_RELAXED);
    if (cached != 0) {
        OK(cuMemFree_v2(cached));
    }
    if (temporary != 0) {
        OK(cuMemFree_v2(temporary));
    }
}

static void start_python(void) {
    gpu_start(SMALL "MEMSHIM_DEADLINE_MS=100");
    torch_empty_cache = empty_cache;
}

static CUdeviceptr new_tensor(size_t size_bytes) {
    CUdeviceptr address = 0;
    OK(torch_allocate(&address, size_bytes));
    gpu_tensor_event(address, (int64_t)size_bytes);
    return address;
}

static CUdeviceptr tensor_of(size_t size_bytes) {
    CUdeviceptr address = new_tensor(size_bytes);
    OK(cuMemsetD8_v2(address, 1, size_bytes));
    return address;
}

/* Fills the device, half with a live tensor and half with a freed tensor in PyTorch's cache. */
static void fill_with_cache(void) {
    tensor_of(SEGMENT);
    cached = tensor_of(SEGMENT);
    gpu_tensor_event(cached, -(int64_t)SEGMENT);
    launch_elsewhere(4);
    times_emptied = 0;
}

TestSuite(torch_cache, .init = start_python);

Test(torch_cache, is_dropped_before_anything_is_pinned_even_by_a_kernel_that_is_not_vetted) {
    fill_with_cache();
    CUdeviceptr tensor = new_tensor(SEGMENT);
    OK(gpu_add(MIX, tensor, 4, 1, NULL));
    cr_assert_eq(times_emptied, 1);
    cr_assert_eq(simgpu_stats().peak_host_frame_bytes, 0);
}

Test(torch_cache, the_job_then_fits_again) {
    fill_with_cache();
    CUdeviceptr tensor = new_tensor(SEGMENT);
    launch_elsewhere(1);
    uint64_t unmaps = simgpu_stats().unmaps;
    OK(cuMemsetD8_v2(tensor, 1, SEGMENT));
    cr_assert_eq(simgpu_stats().unmaps, unmaps, "it got its frames as the cache went");
}

Test(torch_cache, only_as_many_frames_are_taken_from_it_as_are_needed) {
    fill_with_cache();
    tensor_of(PAGE);
    cr_assert_eq(simgpu_stats().device_frame_bytes, LIMIT);
}

Test(torch_cache, without_python_it_stays_and_pins_nothing) {
    torch_empty_cache = NULL;
    fill_with_cache();
    cr_assert(gpu_holds(tensor_of(SEGMENT), SEGMENT, 0x01010101));
    cr_assert_eq(simgpu_stats().peak_host_frame_bytes, 0);
}

Test(torch_cache, a_launch_that_holds_the_gil_leaves_it_to_the_next) {
    fill_with_cache();
    torch_hold_gil(true);
    tensor_of(SEGMENT);
    torch_hold_gil(false);
    launch_elsewhere(1);
    cr_assert_eq(times_emptied, 1);
}

static pthread_barrier_t turn;

static void *hold_gil_for_a_turn(void *unused) {
    torch_hold_gil(true);
    pthread_barrier_wait(&turn);
    pthread_barrier_wait(&turn);
    torch_hold_gil(false);
    return unused;
}

Test(torch_cache, a_launch_waits_for_the_gil_only_until_the_deadline) {
    pthread_t holder;
    fill_with_cache();
    pthread_barrier_init(&turn, NULL, 2);
    pthread_create(&holder, NULL, hold_gil_for_a_turn, NULL);
    pthread_barrier_wait(&turn);
    tensor_of(SEGMENT);
    pthread_barrier_wait(&turn);
    pthread_join(holder, NULL);
    usleep(100000);
    cr_assert_eq(__atomic_load_n(&times_emptied, __ATOMIC_RELAXED), 0, "and then it is too late");
}

Test(torch_cache, is_not_dropped_during_a_capture) {
    fill_with_cache();
    CUstream stream = gpu_stream();
    CUdeviceptr tensor = new_tensor(SEGMENT);
    OK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(gpu_add(MIX, tensor, 4, 1, stream));
    OK(cuStreamEndCapture(stream, &(CUgraph){NULL}));
    cr_assert_eq(times_emptied, 0);
}

Test(torch_cache, nor_in_a_job_with_nothing_to_drop) {
    for (int i = 0; i < 6; i++) {
        tensor_of(SEGMENT);
    }
    cr_assert_eq(times_emptied, 0);
}

Test(torch_cache, a_job_that_overflows_drops_it_too_but_keeps_its_grace) {
    uint32_t *read = gpu_flag();
    tensor_of(2 * LIMIT);
    cached = tensor_of(LIMIT);
    gpu_tensor_event(cached, -(int64_t)LIMIT);
    OK(cuMemsetD8_v2(tensor_of(2 * LIMIT), 2, 2 * LIMIT));
    cr_assert_eq(times_emptied, 1);
    OK(gpu_launch(MIX, &(struct mix_args){read, (uint32_t *)cached, 1, 1, 0, 0}, NULL));
    launch_elsewhere(4);
    OK(cuCtxSynchronize());
    cr_assert_eq(*read, 0x01010101);
    cr_assert_eq(gpu_alloc(LIMIT), cached, "and then its addresses are used again");
}

static CUdeviceptr cache(CUdeviceptr tensor, size_t size_bytes) {
    gpu_tensor_event(tensor, -(int64_t)size_bytes);
    return cached = tensor;
}

/* Extensions use this pattern, which frees the tensor before the memset:
 *
 *     void *workspace = at::empty(...).data_ptr();
 *     cudaMemsetAsync(workspace, ...); */
Test(torch_cache, a_memset_of_a_temporary_survives_the_drop) {
    fill_with_cache();
    temporary = new_tensor(SEGMENT);
    gpu_tensor_event(temporary, -(int64_t)SEGMENT);
    OK(cuMemsetD8Async(temporary, 2, SEGMENT, NULL));
    cr_assert(times_emptied == 1 && gpu_holds(temporary, SEGMENT, 0x02020202));
}

Test(torch_cache, a_copy_from_a_tensor_in_its_grace_survives_the_drop) {
    tensor_of(2 * LIMIT);
    CUdeviceptr source = cache(tensor_of(LIMIT), LIMIT);
    CUdeviceptr result = new_tensor(2 * LIMIT);
    OK(cuMemcpyDtoDAsync_v2(result, source, LIMIT, NULL));
    cr_assert(gpu_holds(result, LIMIT, 0x01010101));
}

Test(torch_cache, the_drop_spares_what_a_graph_uses) {
    CUstream stream = gpu_stream();
    CUgraph graph = NULL;
    CUgraphExec exec = NULL;
    uint32_t *read = gpu_flag();
    tensor_of(2 * LIMIT);
    CUdeviceptr input = tensor_of(LIMIT);
    OK(cuCtxSynchronize());
    OK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(gpu_launch(MIX, &(struct mix_args){read, (uint32_t *)input, 1, 1, 0, 0}, stream));
    OK(cuStreamEndCapture(stream, &graph));
    OK(cuGraphInstantiateWithFlags(&exec, graph, 0));
    cache(input, LIMIT);
    launch_elsewhere(4);
    tensor_of(3 * LIMIT);
    OK(cuCtxSynchronize());
    OK(cuGraphLaunch(exec, stream));
    OK(cuCtxSynchronize());
    cr_assert_eq(*read, 0x01010101);
}

Test(torch_cache, a_limit_below_the_card_does_not_end_the_grace) {
    uint32_t *read = gpu_flag();
    tensor_of(SEGMENT);
    CUdeviceptr source = cache(tensor_of(SEGMENT), SEGMENT);
    OK(cuCtxSynchronize());
    new_tensor(SEGMENT);
    OK(gpu_launch(MIX, &(struct mix_args){read, (uint32_t *)source, 1, 1, 0, 0}, NULL));
    OK(cuCtxSynchronize());
    cr_assert_eq(*read, 0x01010101);
}

Test(full_card, ends_the_grace_of_the_cache_as_it_would_without_memshim) {
    gpu_start("SIMGPU_MEMORY=64MiB");
    torch_empty_cache = empty_cache;
    cache(tensor_of(32 * MIB), 32 * MIB);
    tensor_of(40 * MIB);
    cr_assert_eq(times_emptied, 1);
    cr_assert_eq(simgpu_stats().peak_host_frame_bytes, 0);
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
    OK(torch_create(&handle, 2 * PAGE));
    EXPECT(torch_create(&handle, PAGE), CUDA_ERROR_OUT_OF_MEMORY);
}

Test(segments, no_tensor_fills_a_segment_of_nine_eighths_of_the_card) {
    gpu_start("SIMGPU_MEMORY=64MiB MEMSHIM_HOST_LIMIT=64MiB");
    CUmemGenericAllocationHandle handle = 0;
    reserve(72 * MIB);
    for (size_t made = PAGE; made < 72 * MIB; made += PAGE) {
        OK(torch_create(&handle, PAGE));
    }
    EXPECT(torch_create(&handle, PAGE), CUDA_ERROR_OUT_OF_MEMORY);
}

Test(segments, a_small_one_does_not_bound_the_tensors_of_another) {
    gpu_start(SMALL);
    CUdeviceptr large = reserve(8 * PAGE);
    map(reserve(2 * PAGE), PAGE);
    map(large, 4 * PAGE);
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

/* Another project met this case: see UCX's pull request 6739. */
Test(registration, of_a_tensor_in_an_allocation_that_is_larger_than_the_device) {
    gpu_start(SMALL);
    expect_only_the_tensor_is_registered(gpu_alloc(2 * LIMIT) + 7 * PAGE);
}

Test(registration, says_why_it_fails_where_the_buffer_is_not_known) {
    cr_redirect_stderr();
    gpu_start(SMALL);
    EXPECT(register_buffer(gpu_alloc(2 * LIMIT)), CUDA_ERROR_OUT_OF_MEMORY);
    expect_said("whole allocation");
}
