/* What the shim assumes of the driver, and what it avoids for not knowing. No shim is loaded. */
#include "shim/cuda/reach.h"
#include "tools/doctor/probe.h"

#include <pthread.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

enum { TALLIES = 4096, HOLD_US = 1500000, SETTLE_US = 50000, SHARED_FD = 100 };

/* As the mover does it: a copy into a frame that is mapped elsewhere too, and then the remap. */
static void move(CUdeviceptr page, enum tier toward, CUstream stream) {
    CUmemGenericAllocationHandle frame = probe_frame(toward, page_bytes);
    CUdeviceptr staging = probe_reserve(page_bytes);
    probe_map(staging, page_bytes, frame);
    OK(cuMemcpyDtoDAsync_v2(staging, page, page_bytes, stream));
    OK(cuStreamSynchronize(stream));
    OK(cuMemUnmap(page, page_bytes));
    probe_map(page, page_bytes, frame);
}

static void host_pages(void) {
    CUstream stream = probe_stream();
    CUdeviceptr page = probe_memory(TIER_DEVICE, page_bytes);
    for (uint32_t round = 1; round <= 4; round++) {
        probe_launch("add", page, page_bytes, 1, stream);
        move(page, round % 2 == 1 ? TIER_HOST : TIER_DEVICE, stream);
        probe_expect(page, page_bytes, round);
    }
}

static void atomics(void) {
    CUdeviceptr page = probe_memory(TIER_HOST, page_bytes);
    probe_launch("tally", page, TALLIES * sizeof(uint32_t), 1, NULL);
    probe_expect(page, sizeof(uint32_t), TALLIES);
}

static void tma(void) {
    if (probe_attribute(CU_DEVICE_ATTRIBUTE_TENSOR_MAP_ACCESS_SUPPORTED) == 0) {
        probe_end(PROBE_SKIPPED, "this card has no TMA");
    }
    CUdeviceptr page = probe_memory(TIER_HOST, page_bytes);
    if (!reach_by_copy(page) || !reach_by_tma(0, page)) {
        probe_end(PROBE_FAILED, "the load faulted, or gave other bytes");
    }
}

static void *release_later(void *flag) {
    usleep(HOLD_US);
    __atomic_store_n((uint32_t *)flag, 1, __ATOMIC_RELEASE);
    return NULL;
}

/* A move that waits for the kernel ends only once the other thread has released that. */
static void remap_beside_kernel(void) {
    CUstream copying = probe_stream();
    CUdeviceptr page = probe_memory(TIER_DEVICE, page_bytes);
    void *flag = NULL;
    pthread_t releaser;
    OK(cuMemHostAlloc(&flag, sizeof(uint32_t), CU_MEMHOSTALLOC_DEVICEMAP));
    *(uint32_t *)flag = 0;
    OK(cuLaunchKernel(probe_kernel("hold"), 1, 1, 1, 1, 1, 1, 0, probe_stream(),
                      (void *[]){&(struct hold_args){flag}}, NULL));
    usleep(SETTLE_US);
    OK(pthread_create(&releaser, NULL, release_later, flag) == 0 ? CUDA_SUCCESS
                                                                 : CUDA_ERROR_OPERATING_SYSTEM);
    move(page, TIER_HOST, copying);
    move(page, TIER_DEVICE, copying);
    if (__atomic_exchange_n((uint32_t *)flag, 1, __ATOMIC_ACQ_REL) != 0) {
        probe_end(PROBE_FAILED, "the move waited for a kernel that did not use the page");
    }
    probe_expect(page, page_bytes, 0);
}

static CUstream begin_capture(void) {
    CUstream stream = probe_stream();
    probe_kernel("add");
    OK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    OK(cuThreadExchangeStreamCaptureMode(&(CUstreamCaptureMode){CU_STREAM_CAPTURE_MODE_RELAXED}));
    return stream;
}

static CUgraphExec end_capture(CUstream stream) {
    CUgraph graph = NULL;
    CUgraphExec exec = NULL;
    OK(cuStreamEndCapture(stream, &graph));
    OK(cuGraphInstantiateWithFlags(&exec, graph, 0));
    return exec;
}

static void map_during_capture(void) {
    CUdeviceptr pages = probe_reserve(TIERS * page_bytes);
    CUstream stream = begin_capture();
    for (enum tier tier = 0; tier < TIERS; tier++) {
        probe_map(pages + tier * page_bytes, page_bytes, probe_frame(tier, page_bytes));
        OK(cuMemsetD32Async(pages + tier * page_bytes, 5, page_bytes / 4, stream));
    }
    probe_launch("add", pages, TIERS * page_bytes, 1, stream);
    OK(cuGraphLaunch(end_capture(stream), stream));
    probe_expect(pages, TIERS * page_bytes, 6);
}

static void unmap_during_capture(void) {
    CUdeviceptr page = probe_memory(TIER_DEVICE, page_bytes);
    CUdeviceptr other = probe_memory(TIER_DEVICE, page_bytes);
    CUstream stream = begin_capture();
    OK(cuMemUnmap(other, page_bytes));
    probe_launch("add", page, page_bytes, 1, stream);
    OK(cuGraphLaunch(end_capture(stream), stream));
    probe_expect(page, page_bytes, 1);
}

static void copy_across(enum tier first, enum tier second) {
    CUdeviceptr pages = probe_reserve(2 * page_bytes);
    CUdeviceptr plain = probe_memory(TIER_DEVICE, 2 * page_bytes);
    probe_map(pages, page_bytes, probe_frame(first, page_bytes));
    probe_map(pages + page_bytes, page_bytes, probe_frame(second, page_bytes));
    OK(cuMemsetD32_v2(pages, 7, page_bytes / 2));
    OK(cuMemcpyDtoD_v2(plain, pages, 2 * page_bytes));
    probe_launch("add", plain, 2 * page_bytes, 1, NULL);
    OK(cuMemcpyDtoD_v2(pages, plain, 2 * page_bytes));
    probe_expect(pages, 2 * page_bytes, 8);
}

static void copies_across_pages(void) {
    copy_across(TIER_DEVICE, TIER_DEVICE);
    copy_across(TIER_HOST, TIER_HOST);
}

static void copies_across_tiers(void) {
    copy_across(TIER_DEVICE, TIER_HOST);
}

/* The graph has a memset, a kernel and a copy, and is replayed with its pages on each side. */
static void replay_after_remap(void) {
    static const enum tier tiers[][2] = {{TIER_HOST, TIER_DEVICE},
                                         {TIER_HOST, TIER_HOST},
                                         {TIER_DEVICE, TIER_HOST},
                                         {TIER_DEVICE, TIER_DEVICE}};
    CUdeviceptr pages[] = {probe_memory(TIER_DEVICE, page_bytes),
                           probe_memory(TIER_DEVICE, page_bytes),
                           probe_memory(TIER_DEVICE, page_bytes)};
    CUstream stream = begin_capture();
    OK(cuMemsetD32Async(pages[2], 9, page_bytes / 4, stream));
    probe_launch("add", pages[0], page_bytes, 1, stream);
    OK(cuMemcpyDtoDAsync_v2(pages[1], pages[0], page_bytes, stream));
    CUgraphExec exec = end_capture(stream);
    for (uint32_t round = 1; round <= COUNT(tiers); round++) {
        probe_launch("add", pages[2], page_bytes, 1, stream);
        OK(cuGraphLaunch(exec, stream));
        probe_expect(pages[1], page_bytes, round);
        probe_expect(pages[2], page_bytes, 9);
        for (size_t i = 0; i < COUNT(pages); i++) {
            move(pages[i], tiers[round - 1][i % 2], stream);
        }
    }
}

static void ipc(void) {
    CUmemGenericAllocationHandle frame = probe_frame(TIER_DEVICE, page_bytes);
    CUdeviceptr page = probe_reserve(page_bytes);
    int fd = -1;
    int status = -1;
    pid_t importer = 0;
    probe_map(page, page_bytes, frame);
    OK(cuMemsetD32_v2(page, 3, page_bytes / 4));
    OK(cuCtxSynchronize());
    OK(cuMemExportToShareableHandle(&fd, frame, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR, 0));
    if (dup2(fd, SHARED_FD) < 0 ||
        posix_spawn(&importer, "/proc/self/exe", NULL, NULL,
                    (char *[]){"probe", "ipc_importer", NULL}, environ) != 0 ||
        waitpid(importer, &status, 0) < 0 || status != 0) {
        probe_end(PROBE_FAILED, "a second process could not use the page");
    }
    probe_expect(page, page_bytes, 4);
}

static void ipc_importer(void) {
    CUmemGenericAllocationHandle frame = 0;
    CUdeviceptr page = probe_reserve(page_bytes);
    OK(cuMemImportFromShareableHandle(&frame, (void *)SHARED_FD,
                                      CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR));
    probe_map(page, page_bytes, frame);
    probe_launch("add", page, page_bytes, 1, NULL);
    probe_expect(page, page_bytes, 4);
}

static void parameter_layouts(void) {
    size_t offset = 0;
    size_t size_bytes = 0;
    probe_check(REAL(cuFuncGetParamInfo)(probe_kernel("add"), 0, &offset, &size_bytes),
                "cuFuncGetParamInfo");
    if (size_bytes != sizeof(struct words_args) ||
        REAL(cuFuncGetParamInfo)(probe_kernel("add"), 1, &offset, &size_bytes) !=
            CUDA_ERROR_INVALID_VALUE) {
        probe_end(PROBE_FAILED, "the driver gave another layout than the kernel has");
    }
}

const struct check driver_checks[] = {
    {"host_pages", host_pages},
    {"atomics", atomics},
    {"tma", tma},
    {"remap_beside_kernel", remap_beside_kernel},
    {"map_during_capture", map_during_capture},
    {"unmap_during_capture", unmap_during_capture},
    {"copies_across_pages", copies_across_pages},
    {"copies_across_tiers", copies_across_tiers},
    {"replay_after_remap", replay_after_remap},
    {"ipc", ipc},
    {"ipc_importer", ipc_importer},
    {"parameter_layouts", parameter_layouts},
    {NULL, NULL},
};
