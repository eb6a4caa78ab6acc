/* Helpers for the scenarios, which are Criterion tests that call the driver API under the shim.
 * Each scenario runs in a process of its own. Most use the settings in SMALL, under which the
 * device holds only four pages, so a few MiB of allocations are enough to make pages move.
 *
 * A "page" is a fixed-size piece of the address range that memshim manages, and a "frame" is the
 * physical device or host memory that is mapped under a page. A kernel uses a host page "in place"
 * when it accesses the page directly over PCIe. docs/architecture.md has the numbered safety rules
 * that the scenarios cite. */
#ifndef MEMSHIM_TESTS_SCENARIO_H
#define MEMSHIM_TESTS_SCENARIO_H

#include "tests/support/gpu.h"

#include <criterion/criterion.h>
#include <criterion/redirect.h>
#include <string.h>

#define PAGE (2 * MIB)
#define LIMIT (4 * PAGE)
#define SMALL "MEMSHIM_DEVICE_LIMIT=8MiB MEMSHIM_HOST_LIMIT=64MiB "
#define CUDA_13 "SIMGPU_DRIVER=13020 "

/* Returns the bytes that copies have sent over PCIe so far, in both directions. */
static inline uint64_t moved_bytes(void) {
    struct simgpu_stats stats = simgpu_stats();
    return stats.bytes_to_host + stats.bytes_to_device;
}

static inline void skip_without_batched_copies(void) {
    int version = 0;
    OK(cuDriverGetVersion(&version));
    if (version < 13000) {
        cr_skip_test("batched copies need a driver for CUDA 13");
    }
}

/* Returns the free device memory that cuMemGetInfo reports to the program. */
static inline size_t free_bytes(void) {
    size_t spare = 0;
    size_t total = 0;
    OK(cuMemGetInfo_v2(&spare, &total));
    return spare;
}

/* Launches bounded kernels that touch no managed memory. Four launches end the grace period of
 * every tensor that this thread has freed (safety rule 7). */
static inline void launch_elsewhere(int launches) {
    static CUdeviceptr counter;
    counter = counter ?: (CUdeviceptr)gpu_flag();
    for (int i = 0; i < launches; i++) {
        OK(gpu_add(VETTED_MIX, counter, 4, 1, NULL));
    }
}

/* Asserts that stderr contains `message`, or that stderr is empty if `message` is NULL. The test
 * must have called cr_redirect_stderr. This closes stderr, so a test can call it only once. */
static inline void expect_said(const char *message) {
    char said[4096] = "";
    fclose(stderr);
    cr_assert_lt(fread(said, 1, sizeof said - 1, cr_get_redirected_stderr()), sizeof said);
    cr_assert(message != NULL ? strstr(said, message) != NULL : said[0] == '\0', "stderr was: %s",
              said);
}

/* Allocates and fills a buffer as large as the device limit, which evicts the older pages. Returns
 * the buffer, which stays allocated. */
static inline CUdeviceptr push_everything_out(void) {
    return gpu_filled(LIMIT, 0);
}

/* Runs a vetted kernel over the buffer, and returns the bytes that were fetched or used in place
 * for it. The result is 0 if the buffer was on the device. Fetched bytes are rounded down to whole
 * pages, to leave out the single small upload of the digest kernel's key. */
static inline uint64_t link_bytes_to_use(CUdeviceptr buffer, size_t size_bytes) {
    struct simgpu_stats before = simgpu_stats();
    OK(gpu_add(VETTED_MIX, buffer, size_bytes, 0, NULL));
    OK(cuCtxSynchronize());
    struct simgpu_stats after = simgpu_stats();
    uint64_t fetched_pages = (after.bytes_to_device - before.bytes_to_device) / PAGE;
    return fetched_pages * PAGE + after.bytes_in_place - before.bytes_in_place;
}

#endif
