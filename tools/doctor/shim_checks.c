/* The checks that run with the shim preloaded, under a small device limit. */
#include "shim/memshim.h"
#include "tools/doctor/probe.h"

#include <dlfcn.h>

enum { BUFFERS = 8, ROUNDS = 3, SIDE = 2048 };

#define BUFFER_BYTES ((size_t)SIDE * SIDE * 2)

static memshim_statistics statistics(void) {
    memshim_statistics now;
    __typeof__(&memshim_get_statistics) get = FIND(memshim_get_statistics);
    if (get == NULL || get(&now) != MEMSHIM_OK) {
        probe_end(PROBE_FAILED, "the library could not be preloaded");
    }
    return now;
}

static CUdeviceptr filled(uint32_t value) {
    CUdeviceptr buffer = 0;
    OK(cuMemAlloc_v2(&buffer, BUFFER_BYTES));
    OK(cuMemsetD32_v2(buffer, value, BUFFER_BYTES / 4));
    return buffer;
}

static void offload(void) {
    CUdeviceptr buffers[BUFFERS];
    for (uint32_t i = 0; i < BUFFERS; i++) {
        buffers[i] = filled(i);
    }
    for (uint32_t i = 0; i < ROUNDS * BUFFERS; i++) {
        probe_launch("add", buffers[i % BUFFERS], BUFFER_BYTES, 1, NULL);
    }
    for (uint32_t i = 0; i < BUFFERS; i++) {
        probe_expect(buffers[i], BUFFER_BYTES, i + ROUNDS);
    }
    if (statistics().bytes_to_host == 0) {
        probe_end(PROBE_FAILED, "the library moved nothing");
    }
}

/* A launch that the shim sees looks its operands up in the cache. */
static void library_launches(void) {
    if (!blas_start()) {
        probe_end(PROBE_SKIPPED, "no cuBLAS for this driver is on LD_LIBRARY_PATH");
    }
    CUdeviceptr buffers[BUFFERS];
    for (uint32_t i = 0; i < BUFFERS; i++) {
        buffers[i] = filled(0);
    }
    OK(cuCtxSynchronize());
    memshim_statistics before = statistics();
    if (before.bytes_to_host == 0) {
        probe_end(PROBE_SKIPPED, "the library moved nothing");
    }
    blas_multiply(buffers[0], buffers[1], buffers[2], SIDE);
    memshim_statistics after = statistics();
    if (after.cache_hits + after.cache_misses == before.cache_hits + before.cache_misses) {
        probe_end(PROBE_FAILED, "cuBLAS launched a kernel that the library did not see");
    }
    probe_expect(buffers[2], BUFFER_BYTES, 0);
}

const struct check shim_checks[] = {
    {"offload", offload},
    {"library_launches", library_launches},
    {NULL, NULL},
};
