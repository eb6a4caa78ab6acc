/* The doctor's checks of mapping and remapping, including during graph captures and across
 * processes. Most test behaviour that memshim relies on. unmap_during_capture tests behaviour that
 * memshim avoids because it is not known to work. These checks run without libmemshim.so
 * preloaded. */
#include "tools/doctor/probe.h"

#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SHARED_FD = 100 };

/* Moves a page to the given tier as memshim does: maps a new frame at a staging address, copies the
 * page into that frame, and then remaps the page to the frame. */
static void move(CUdeviceptr page, enum tier toward, CUstream stream) {
    struct frame frame = probe_frame(toward, page_bytes);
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

static void remap_beside_kernel(void) {
    CUstream copying = probe_stream();
    CUdeviceptr page = probe_memory(TIER_DEVICE, page_bytes);
    uint32_t *flag = probe_hold(probe_stream());
    move(page, TIER_HOST, copying);
    move(page, TIER_DEVICE, copying);
    if (probe_release(flag)) {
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
        probe_copy(pages + tier * page_bytes, 0, page_bytes, 5, stream);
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

/* Tests that a graph still works after its pages have been remapped. The graph contains a fill, a
 * kernel and a copy, and its pages move between the tiers after each replay. */
static void replay_after_remap(void) {
    static const enum tier tiers[][2] = {{TIER_HOST, TIER_DEVICE},
                                         {TIER_HOST, TIER_HOST},
                                         {TIER_DEVICE, TIER_HOST},
                                         {TIER_DEVICE, TIER_DEVICE}};
    CUdeviceptr pages[] = {probe_memory(TIER_DEVICE, page_bytes),
                           probe_memory(TIER_DEVICE, page_bytes),
                           probe_memory(TIER_DEVICE, page_bytes)};
    CUstream stream = begin_capture();
    probe_copy(pages[2], 0, page_bytes, 9, stream);
    probe_launch("add", pages[0], page_bytes, 1, stream);
    probe_copy(pages[1], pages[0], page_bytes, 0, stream);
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
    struct frame frame = probe_frame(TIER_DEVICE, page_bytes);
    CUdeviceptr page = probe_reserve(page_bytes);
    int fd = -1;
    int status = -1;
    pid_t importer = 0;
    probe_map(page, page_bytes, frame);
    OK(cuMemsetD32_v2(page, 3, page_bytes / 4));
    OK(cuCtxSynchronize());
    OK(cuMemExportToShareableHandle(&fd, frame.handle, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR,
                                    0));
    fputs(LINE_RESTARTING, stdout);
    fflush(stdout);
    if (dup2(fd, SHARED_FD) < 0 ||
        posix_spawn(&importer, "/proc/self/exe", NULL, NULL,
                    (char *[]){"probe", "ipc_importer", NULL}, environ) != 0 ||
        waitpid(importer, &status, 0) < 0 || status != 0) {
        probe_end(PROBE_FAILED, "a second process could not use the page");
    }
    probe_expect(page, page_bytes, 4);
}

/* The second half of the ipc check, which runs in the process that `ipc` spawns. */
static void ipc_importer(void) {
    struct frame frame = {0};
    CUdeviceptr page = probe_reserve(page_bytes);
    OK(cuMemImportFromShareableHandle(&frame.handle, (void *)SHARED_FD,
                                      CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR));
    probe_map(page, page_bytes, frame);
    probe_launch("add", page, page_bytes, 1, NULL);
    probe_expect(page, page_bytes, 4);
}

const struct check driver_checks[] = {
    {"host_pages", host_pages},
    {"remap_beside_kernel", remap_beside_kernel},
    {"map_during_capture", map_during_capture},
    {"unmap_during_capture", unmap_during_capture},
    {"replay_after_remap", replay_after_remap},
    {"ipc", ipc},
    {"ipc_importer", ipc_importer},
    {NULL, NULL},
};
