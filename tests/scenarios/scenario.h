/* Scenarios run under the shim, each in a process of its own, on a device limit of four pages. */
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

static inline uint64_t moved_bytes(void) {
    struct simgpu_stats stats = simgpu_stats();
    return stats.bytes_to_host + stats.bytes_to_device;
}

static inline size_t free_bytes(void) {
    size_t spare = 0;
    size_t total = 0;
    OK(cuMemGetInfo_v2(&spare, &total));
    return spare;
}

/* Four end the grace of whatever the thread has freed. */
static inline void launch_elsewhere(int launches) {
    static CUdeviceptr counter;
    counter = counter ?: (CUdeviceptr)gpu_flag();
    for (int i = 0; i < launches; i++) {
        OK(gpu_add(VETTED_MIX, counter, 4, 1, NULL));
    }
}

/* After cr_redirect_stderr. With NULL, nothing may have been said. */
static inline void expect_said(const char *message) {
    char said[4096] = "";
    fclose(stderr);
    cr_assert_lt(fread(said, 1, sizeof said - 1, cr_get_redirected_stderr()), sizeof said);
    cr_assert(message != NULL ? strstr(said, message) != NULL : said[0] == '\0', "it said: %s",
              said);
}

/* Uses a new buffer as large as the device, and keeps it. */
static inline CUdeviceptr push_everything_out(void) {
    return gpu_filled(LIMIT, 0);
}

/* How many bytes a vetted kernel had to use in place, or have fetched, to add to the buffer.
 * Fetches are of whole pages, unlike the one copy of the digest's key. */
static inline uint64_t link_bytes_to_use(CUdeviceptr buffer, size_t size_bytes) {
    struct simgpu_stats before = simgpu_stats();
    OK(gpu_add(VETTED_MIX, buffer, size_bytes, 0, NULL));
    OK(cuCtxSynchronize());
    struct simgpu_stats after = simgpu_stats();
    uint64_t fetched_pages = (after.bytes_to_device - before.bytes_to_device) / PAGE;
    return fetched_pages * PAGE + after.bytes_in_place - before.bytes_in_place;
}

#endif
