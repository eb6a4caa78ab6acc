/* The doctor's checks that run with libmemshim.so preloaded. The doctor sets a device limit of 32
 * MiB, and each check allocates 64 MiB, so memshim has to offload. */
#include "shim/memshim.h"
#include "tools/doctor/probe.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { BUFFERS = 8, ROUNDS = 3, SIDE = 2048 };

#define BUFFER_BYTES ((size_t)SIDE * SIDE * 2)

static memshim_statistics statistics(void) {
    memshim_statistics now;
    __typeof__(&memshim_get_statistics) get = FIND(memshim_get_statistics);
    if (get == NULL || get(&now) != MEMSHIM_OK) {
        probe_end(PROBE_FAILED, "libmemshim.so could not be preloaded");
    }
    return now;
}

static CUdeviceptr filled(uint32_t value) {
    CUdeviceptr buffer = 0;
    OK(cuMemAlloc_v2(&buffer, BUFFER_BYTES));
    OK(cuMemsetD32_v2(buffer, value, BUFFER_BYTES / 4));
    return buffer;
}

/* Fails the check if verification found a corrupted page. The doctor sets MEMSHIM_VERIFY=on, and
 * memshim lists a mismatch among the warnings in its report. */
static void expect_no_mismatch(void) {
    static char text[1 << 18];
    char path[] = "/tmp/memshim-doctor-XXXXXX";
    close(mkstemp(path));
    FILE *file = FIND(memshim_write_report)(path) == MEMSHIM_OK ? fopen(path, "re") : NULL;
    unlink(path);
    if (file == NULL) {
        probe_end(PROBE_UNSURE, "memshim's report could not be written in /tmp");
    }
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    fclose(file);
    const char *warning = strstr(text, "verification failed");
    if (warning != NULL) {
        probe_end(PROBE_FAILED, "%.*s", (int)strcspn(warning, "."), warning);
    }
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
        probe_end(PROBE_FAILED, "memshim moved no page to the host");
    }
    expect_no_mismatch();
}

/* Checks that cuBLAS launches its kernels through driver calls that memshim hooks. For a launch
 * that it intercepts, memshim counts cache hits or misses for the operands, so unchanged counters
 * mean that the launch bypassed the hooks. */
static void library_launches(void) {
    if (!blas_start()) {
        probe_end(PROBE_SKIPPED, NO_BLAS);
    }
    CUdeviceptr buffers[BUFFERS];
    for (uint32_t i = 0; i < BUFFERS; i++) {
        buffers[i] = filled(0);
    }
    OK(cuCtxSynchronize());
    memshim_statistics before = statistics();
    if (before.host_bytes == 0) {
        probe_end(PROBE_FAILED, "memshim placed no page on the host");
    }
    blas_multiply(buffers[0], buffers[1], buffers[2], SIDE);
    memshim_statistics after = statistics();
    if (after.cache_hits + after.cache_misses == before.cache_hits + before.cache_misses) {
        probe_end(PROBE_FAILED, "cuBLAS launched a kernel that memshim did not intercept");
    }
    probe_expect(buffers[2], BUFFER_BYTES, 0);
}

/* The CUPTI constants that are needed to start profiling as PyTorch's profiler does. Every CUPTI
 * call below returns 0 on success. */
enum { DOMAIN_DRIVER = 1, ACTIVITY_COPIES = 1, ACTIVITY_DRIVER = 4, ACTIVITY_KERNELS = 10 };

static void ignore_call(void) {
}

static void lend_buffer(uint8_t **buffer, size_t *size_bytes, size_t *most_records) {
    *buffer = malloc(MIB);
    *size_bytes = *buffer != NULL ? MIB : 0;
    *most_records = 0;
}

static void take_buffer(CUcontext context, uint32_t stream, uint8_t *buffer) {
    (void)context;
    (void)stream;
    free(buffer);
}

/* Runs the offload check while CUPTI is active. If CUPTI calls back into memshim's hooks, memshim
 * prints a warning, which the doctor shows beside the check's outcome. */
static void profiler(void) {
    probe_load("libcupti");
    int (*subscribe)(void **, void *, void *) = dlsym(RTLD_DEFAULT, "cuptiSubscribe");
    int (*enable_domain)(uint32_t, void *, int) = dlsym(RTLD_DEFAULT, "cuptiEnableDomain");
    int (*give_buffers)(void *, void *) = dlsym(RTLD_DEFAULT, "cuptiActivityRegisterCallbacks");
    int (*enable)(int) = dlsym(RTLD_DEFAULT, "cuptiActivityEnable");
    void *subscriber = NULL;
    if (subscribe == NULL || enable_domain == NULL || give_buffers == NULL || enable == NULL) {
        probe_end(PROBE_SKIPPED, "no CUPTI was found in python3's packages or on LD_LIBRARY_PATH");
    }
    if (subscribe(&subscriber, ignore_call, NULL) != 0 ||
        enable_domain(1, subscriber, DOMAIN_DRIVER) != 0 ||
        give_buffers(lend_buffer, take_buffer) != 0 || enable(ACTIVITY_COPIES) != 0 ||
        enable(ACTIVITY_DRIVER) != 0 || enable(ACTIVITY_KERNELS) != 0) {
        probe_end(PROBE_SKIPPED, "CUPTI failed to start");
    }
    offload();
}

const struct check shim_checks[] = {
    {"offload", offload},
    {"library_launches", library_launches},
    {"profiler", profiler},
    {NULL, NULL},
};
