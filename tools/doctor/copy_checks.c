/* The doctor's checks of how the driver's copies and memsets behave on pages that are mapped to
 * device or host frames. These checks run without libmemshim.so preloaded. */
#include "tools/doctor/probe.h"

static CUdeviceptr two_pages(enum tier first, enum tier second) {
    CUdeviceptr pages = probe_reserve(2 * page_bytes);
    probe_map(pages, page_bytes, probe_frame(first, page_bytes));
    probe_map(pages + page_bytes, page_bytes, probe_frame(second, page_bytes));
    return pages;
}

/* Tests copies that span two adjacent pages on the given tiers. The pages are read with one linear
 * copy, and written back with one 3D copy of many rows. */
static void copy_across(enum tier first, enum tier second) {
    enum { ROW_BYTES = 4096 };
    CUdeviceptr pages = two_pages(first, second);
    CUdeviceptr plain = probe_memory(TIER_DEVICE, 2 * page_bytes);
    if (first == TIER_HOST) {
        probe_copy(pages, 0, 2 * page_bytes, 7, NULL);
    } else {
        OK(cuMemsetD32Async(pages, 7, page_bytes / 2, NULL));
    }
    OK(cuMemcpyDtoDAsync_v2(plain, pages, 2 * page_bytes, NULL));
    probe_launch("add", plain, 2 * page_bytes, 1, NULL);
    OK(cuMemcpy3DAsync_v2(&(CUDA_MEMCPY3D){.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                                           .srcDevice = plain,
                                           .srcPitch = ROW_BYTES,
                                           .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                                           .dstDevice = pages,
                                           .dstPitch = ROW_BYTES,
                                           .srcHeight = 2 * page_bytes / ROW_BYTES,
                                           .dstHeight = 2 * page_bytes / ROW_BYTES,
                                           .WidthInBytes = ROW_BYTES,
                                           .Height = 2 * page_bytes / ROW_BYTES,
                                           .Depth = 1},
                          NULL));
    probe_expect(pages, 2 * page_bytes, 8);
}

static void copies_across_pages(void) {
    copy_across(TIER_DEVICE, TIER_DEVICE);
    copy_across(TIER_HOST, TIER_HOST);
}

static void copies_across_tiers(void) {
    copy_across(TIER_DEVICE, TIER_HOST);
}

/* Tests that asynchronous copies return at once while their stream is busy. The data goes from a
 * host page to a page on the tier `through`, and from there to a second host page. */
static void copy_without_waiting(enum tier through) {
    CUstream stream = probe_stream();
    CUdeviceptr pages = two_pages(TIER_HOST, TIER_HOST);
    CUdeviceptr between = probe_memory(through, page_bytes);
    probe_copy(pages, 0, page_bytes, 3, stream);
    uint32_t *flag = probe_hold(stream);
    OK(cuMemcpyDtoDAsync_v2(between, pages, page_bytes, stream));
    OK(cuMemcpyDtoDAsync_v2(pages + page_bytes, between, page_bytes, stream));
    if (probe_release(flag)) {
        probe_end(PROBE_FAILED, "the asynchronous copy blocked until its stream was idle");
    }
    probe_expect(pages, 2 * page_bytes, 3);
}

static void copies_do_not_block(void) {
    copy_without_waiting(TIER_DEVICE);
}

static void host_copies_do_not_block(void) {
    copy_without_waiting(TIER_HOST);
}

/* Tests peer copies to and from a second GPU that has not been granted access to the pages. */
static void peer_copies(void) {
    int count = 0;
    CUcontext owner = NULL;
    CUcontext other = NULL;
    CUdeviceptr there = 0;
    OK(cuDeviceGetCount(&count));
    if (count < 2) {
        probe_end(PROBE_SKIPPED, "only one GPU is visible");
    }
    OK(cuCtxGetCurrent(&owner));
    OK(cuDevicePrimaryCtxRetain(&other, 1));
    for (enum tier tier = 0; tier < TIERS; tier++) {
        CUdeviceptr pages = two_pages(tier, tier);
        probe_copy(pages, 0, page_bytes, 5, NULL);
        OK(cuCtxSynchronize());
        OK(cuCtxSetCurrent(other));
        OK(cuMemAlloc_v2(&there, page_bytes));
        OK(cuMemcpyPeerAsync(there, other, pages, owner, page_bytes, NULL));
        OK(cuMemcpyPeerAsync(pages + page_bytes, owner, there, other, page_bytes, NULL));
        OK(cuCtxSynchronize());
        OK(cuCtxSetCurrent(owner));
        probe_expect(pages, 2 * page_bytes, 5);
    }
}

const struct check copy_checks[] = {
    {"copies_across_pages", copies_across_pages},
    {"copies_across_tiers", copies_across_tiers},
    {"copies_do_not_block", copies_do_not_block},
    {"host_copies_do_not_block", host_copies_do_not_block},
    {"peer_copies", peer_copies},
    {NULL, NULL},
};
