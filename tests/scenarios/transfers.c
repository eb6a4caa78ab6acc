/* Tests of copies and memsets on pages that are on the host or on another GPU. Most use the spill
 * policy, under which a page stays where it was first placed. */
#include "tests/scenarios/scenario.h"

#include <stdlib.h>
#include <string.h>

#define SPILL SMALL "MEMSHIM_POLICY=spill MEMSHIM_DEADLINE_MS=20 "

/* This size exceeds the device buffer that the shim uses for staged copies, so a staged copy takes
 * more than one round. */
enum { BYTES = 5 * MIB / 2 };

static char *pinned(size_t size_bytes) {
    void *memory = NULL;
    OK(cuMemHostAlloc(&memory, size_bytes, 0));
    return memory;
}

static char *patterned(char *bytes, size_t size_bytes) {
    for (size_t i = 0; i < size_bytes; i++) {
        bytes[i] = (char)(i % 251);
    }
    return bytes;
}

static void open_gate(uint32_t *gate) {
    __atomic_store_n(gate, 1, __ATOMIC_RELEASE);
    OK(cuCtxSynchronize());
}

static void expect_bytes(CUdeviceptr address, const char *expected, size_t size_bytes) {
    char *found = malloc(size_bytes);
    OK(cuMemcpyDtoH_v2(found, address, size_bytes));
    bool is_same = memcmp(found, expected, size_bytes) == 0;
    free(found);
    cr_assert(is_same);
}

/* On device memory each of these calls returns without waiting for the stream. So each must also
 * return here, while a gate blocks the stream. */
Test(transfers, none_blocks_because_a_page_is_on_the_host) {
    gpu_start(SPILL);
    CUdeviceptr device = gpu_alloc(LIMIT);
    CUdeviceptr host[] = {gpu_alloc(BYTES), gpu_alloc(BYTES), gpu_alloc(BYTES)};
    char *sent = patterned(pinned(BYTES), BYTES);
    char *back = pinned(BYTES);
    uint32_t *gate = gpu_gate(NULL);
    OK(cuMemcpyHtoDAsync_v2(host[0], sent, BYTES, NULL));
    OK(cuMemcpyDtoD_v2(device, host[0], BYTES));
    OK(cuMemcpyDtoD_v2(host[1], device, BYTES));
    OK(cuMemcpy(host[2], host[1], BYTES));
    OK(cuMemsetD16_v2(host[2] + 2, 0x0102, 3));
    OK(cuMemcpyHtoDAsync_v2(host[2] + 9, "pageable", 8, NULL));
    OK(cuMemcpyDtoHAsync_v2(back, host[2], BYTES, NULL));
    open_gate(gate);
    cr_assert_eq(memcmp(back, "\0\1\2\1\2\1\2\1\10pageable\21", 18), 0);
    cr_assert_eq(memcmp(back + 18, sent + 18, BYTES - 18), 0);
}

Test(transfers, the_synchronous_forms_with_host_memory_still_wait) {
    gpu_start(SPILL);
    gpu_alloc(LIMIT);
    CUdeviceptr host = gpu_filled(BYTES, 0x07070707);
    char *memory = pinned(BYTES);
    OK(cuMemcpy((CUdeviceptr)memory, host, BYTES));
    cr_assert_eq(memory[BYTES - 1], 7);
    OK(cuMemcpyHtoD_v2(host, memory, BYTES));
    memset(memory, 0, BYTES);
    cr_assert(gpu_holds(host, BYTES, 0x07070707));
}

Test(transfers, a_gate_on_one_stream_holds_up_no_other) {
    gpu_start(SPILL);
    gpu_alloc(LIMIT);
    CUdeviceptr host = gpu_filled(PAGE, 0);
    CUstream streams[] = {gpu_stream(), gpu_stream()};
    uint32_t *words = (uint32_t *)pinned(8);
    words[0] = 1;
    words[1] = 2;
    uint32_t *gate = gpu_gate(streams[0]);
    OK(cuMemcpyHtoDAsync_v2(host, &words[0], 4, streams[0]));
    OK(cuMemcpyHtoDAsync_v2(host + 4, &words[1], 4, streams[1]));
    OK(cuStreamSynchronize(streams[1]));
    open_gate(gate);
    cr_assert(gpu_holds(host, 4, 1) && gpu_holds(host + 4, 4, 2));
}

Test(transfers, a_batch_reads_its_source_during_the_call_without_waiting) {
    gpu_start(SPILL CUDA_13);
    gpu_alloc(LIMIT);
    CUdeviceptr host = gpu_filled(PAGE, 0);
    CUstream stream = gpu_stream();
    uint32_t *word = (uint32_t *)pinned(4);
    *word = 5;
    uint32_t *gate = gpu_gate(stream);
    OK(cuMemcpyBatchAsync_v2(
        &host, &(CUdeviceptr){(CUdeviceptr)word}, &(size_t){4}, 1,
        &(CUmemcpyAttributes){.srcAccessOrder = CU_MEMCPY_SRC_ACCESS_ORDER_DURING_API_CALL},
        &(size_t){0}, 1, stream));
    *word = 6;
    open_gate(gate);
    cr_assert(gpu_holds(host, 4, 5));
}

Test(transfers, a_full_card_does_not_keep_the_program_from_its_data) {
    gpu_start(SPILL "SIMGPU_MEMORY=64MiB");
    gpu_alloc(LIMIT);
    CUdeviceptr host = gpu_filled(PAGE, 4);
    while (simgpu_take_memory(0, 4096)) {
    }
    cr_assert(gpu_holds(host, PAGE, 4));
}

struct box {
    size_t offset, width, height, depth, pitch;
};

static CUDA_MEMCPY3D copy_of(struct box box, CUdeviceptr to, CUdeviceptr from) {
    return (CUDA_MEMCPY3D){.srcMemoryType = CU_MEMORYTYPE_UNIFIED,
                           .srcDevice = from,
                           .srcXInBytes = box.offset,
                           .srcPitch = box.pitch,
                           .srcHeight = box.height + 1,
                           .dstMemoryType = CU_MEMORYTYPE_UNIFIED,
                           .dstDevice = to,
                           .dstXInBytes = box.offset,
                           .dstPitch = box.pitch,
                           .dstHeight = box.height + 1,
                           .WidthInBytes = box.width,
                           .Height = box.height,
                           .Depth = box.depth};
}

/* The last three boxes have more rows or slices than one kernel launch can cover, or more than fit
 * in the buffer for staged copies. */
Test(transfers, boxes_of_any_shape_and_alignment_touch_only_their_own_bytes) {
    static const struct box boxes[] = {{1, 1000, 1, 1, 1024},        {16, 4099, 1, 1, 8192},
                                       {4, 60, 300, 3, 68},          {3, 5, 7, 2, 11},
                                       {0, 4096, 300, 2, 4096 + 16}, {0, 1, 1, 66000, 2},
                                       {0, 4, 70000, 1, 8},          {0, 4000, 600, 1, 4096}};
    gpu_start(SPILL);
    gpu_alloc(LIMIT);
    CUdeviceptr from = gpu_alloc(BYTES);
    CUdeviceptr to = gpu_alloc(BYTES);
    char *source = patterned(pinned(BYTES), BYTES);
    char *expected = pinned(BYTES);
    OK(cuMemcpyHtoD_v2(from, source, BYTES));
    for (size_t turn = 0; turn < 2 * COUNT(boxes); turn++) {
        struct box box = boxes[turn / 2];
        memset(expected, 9, BYTES);
        for (size_t row = 0; row < box.height * box.depth; row++) {
            size_t at = box.offset + (row + row / box.height) * box.pitch;
            memcpy(expected + at, source + at, box.width);
        }
        uint32_t *gate = gpu_gate(NULL);
        CUDA_MEMCPY3D copy = copy_of(box, to, turn % 2 == 0 ? from : (CUdeviceptr)source);
        OK(cuMemsetD8_v2(to, 9, BYTES));
        OK(cuMemcpy3DAsync_v2(&copy, NULL));
        open_gate(gate);
        expect_bytes(to, expected, BYTES);
    }
}

Test(transfers, what_the_driver_would_refuse_is_refused) {
    gpu_start(SPILL);
    gpu_alloc(LIMIT);
    CUdeviceptr host = gpu_filled(PAGE, 3);
    CUDA_MEMCPY3D rows_overlap = copy_of((struct box){0, 64, 2, 1, 32}, host, host + MIB);
    EXPECT(cuMemsetD32_v2(host + 2, 0, 4), CUDA_ERROR_INVALID_VALUE);
    EXPECT(cuMemcpy3D_v2(&rows_overlap), CUDA_ERROR_INVALID_VALUE);
    cr_assert(gpu_holds(host, PAGE, 3));
}

/* The copies and the memset are captured while their pages are on the device, and replayed while
 * the pages are on the host. */
Test(transfers, a_replay_does_not_block_either) {
    static char pageable[BYTES];
    gpu_start(SMALL "MEMSHIM_DEADLINE_MS=20");
    CUdeviceptr buffers[] = {gpu_filled(BYTES, 0), gpu_filled(BYTES, 0)};
    char *back = pinned(BYTES);
    CUstream stream = gpu_stream();
    CUgraph graph = NULL;
    CUgraphExec exec = NULL;
    OK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(cuMemcpyHtoDAsync_v2(buffers[0], pageable, BYTES, stream));
    OK(cuMemsetD2D8Async(buffers[0], 4, 0xff, 1, 2, stream));
    OK(cuMemcpyDtoDAsync_v2(buffers[1], buffers[0], BYTES, stream));
    OK(cuMemcpyDtoHAsync_v2(back, buffers[1], BYTES, stream));
    OK(cuStreamEndCapture(stream, &graph));
    OK(cuGraphInstantiateWithFlags(&exec, graph, 0));
    OK(cuGraphDestroy(graph));
    push_everything_out();
    patterned(pageable, BYTES);
    uint32_t *gate = gpu_gate(stream);
    OK(cuGraphLaunch(exec, stream));
    open_gate(gate);
    cr_assert_eq(memcmp(back, "\xff\1\2\3\xff\5", 6), 0);
    cr_assert_eq(memcmp(back + 6, pageable + 6, BYTES - 6), 0);
}

Test(transfers, capturing_again_and_again_takes_no_more_memory) {
    static char pageable[MIB];
    gpu_start(SMALL);
    CUdeviceptr buffer = gpu_filled(PAGE, 0);
    CUstream stream = gpu_stream();
    uint64_t first_bytes = 0;
    for (int round = 0; round < 5; round++) {
        CUgraph graph = NULL;
        OK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
        OK(cuMemcpyHtoDAsync_v2(buffer, pageable, MIB, stream));
        OK(cuStreamEndCapture(stream, &graph));
        OK(cuGraphDestroy(graph));
        first_bytes = round == 0 ? simgpu_stats().device_bytes : first_bytes;
    }
    cr_assert_eq(simgpu_stats().device_bytes, first_bytes);
}

/* Copies between two GPUs with each kind of call, from both contexts. Each buffer exceeds its
 * device's limit, so it is partly on the host. */
static void copy_between_gpus(const char *variables) {
    enum { SIZE = LIMIT + BYTES };
    CUcontext contexts[2] = {gpu_start(variables)};
    int count = 0;
    OK(cuDeviceGetCount(&count));
    if (count < 2) {
        cr_skip_test("this test needs two GPUs");
    }
    CUdeviceptr buffers[2] = {gpu_alloc(SIZE)};
    OK(cuDevicePrimaryCtxRetain(&contexts[1], 1));
    OK(cuCtxSetCurrent(contexts[1]));
    buffers[1] = gpu_alloc(SIZE + PAGE) + PAGE;
    char *sent = patterned(pinned(SIZE + 8), SIZE + 8);
    for (int turn = 0; turn < 8; turn++) {
        CUDA_MEMCPY3D rows =
            copy_of((struct box){0, SIZE / 8, 8, 1, SIZE / 8}, buffers[1], buffers[0]);
        OK(cuCtxSetCurrent(contexts[turn % 2]));
        OK(cuMemcpyHtoD_v2(buffers[0], sent + turn, SIZE));
        OK(turn < 2   ? cuMemcpyDtoDAsync_v2(buffers[1], buffers[0], SIZE, NULL)
           : turn < 4 ? cuMemcpy(buffers[1], buffers[0], SIZE)
           : turn < 6
               ? cuMemcpyPeerAsync(buffers[1], contexts[1], buffers[0], contexts[0], SIZE, NULL)
               : cuMemcpy3DAsync_v2(&rows, NULL));
        expect_bytes(buffers[1], sent + turn, SIZE);
    }
}

Test(transfers, between_two_gpus) {
    copy_between_gpus(gpu_has_controls() ? SPILL "SIMGPU_DEVICES=2" : SPILL);
}

Test(transfers, between_gpus_that_are_not_peers) {
    copy_between_gpus(SPILL "SIMGPU_DEVICES=2 SIMGPU_PEERS=0");
}

Test(transfers, a_synchronous_copy_follows_the_other_gpus_work) {
    CUcontext first = gpu_start(SPILL "SIMGPU_DEVICES=2 SIMGPU_PEERS=0");
    CUcontext second = NULL;
    CUdeviceptr source = gpu_filled(PAGE, 1);
    OK(cuCtxCreate_v2(&second, 0, 1));
    CUdeviceptr target = gpu_filled(PAGE, 0);
    OK(cuCtxSetCurrent(first));
    OK(gpu_add(MIX, source, PAGE, 1, NULL));
    OK(cuCtxSetCurrent(second));
    OK(cuMemcpyDtoD_v2(target, source, PAGE));
    cr_assert(gpu_holds(target, PAGE, 2));
}
