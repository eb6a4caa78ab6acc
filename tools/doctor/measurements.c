/* The doctor's measurements: the GPU's properties, its transfer and compute rates, and the costs of
 * driver calls. Each result is printed under the name of the corresponding figure in a simgpu
 * profile.
 *
 * Everything is timed with CUDA events, so that all times come from the GPU's clock. An event that
 * is recorded on an idle stream completes at once, so a pair of such events also times the host's
 * work between them. */
#include "tools/doctor/probe.h"

#include <stdio.h>

#define BUFFER_BYTES (256 * MIB)
#define DUPLEX_BYTES (22 * MIB)
#define LARGE_FRAME_BYTES (32 * MIB)

enum { ROUNDS = 3, SEARCHES = 2, FRAMES = 4, LAUNCHES = 200, SIDE = 4096 };
enum call { CREATE, MAP, SET_ACCESS, UNMAP, RELEASE, CALLS_TIMED };

static CUevent events[2];
static CUstream timed_stream;

static void start_timing_at_once(CUstream stream) {
    for (size_t i = 0; i < COUNT(events) && events[i] == NULL; i++) {
        OK(cuEventCreate(&events[i], CU_EVENT_DEFAULT));
    }
    timed_stream = stream;
    OK(cuEventRecord(events[0], stream));
}

static void start_timing(CUstream stream) {
    OK(cuCtxSynchronize());
    start_timing_at_once(stream);
}

/* Reads the time between the two events, and keeps the minimum over the rounds in `*least_us`,
 * which must start at 0. The fastest round is the one that other activity disturbed least. */
static void read_timing(double *least_us) {
    float milliseconds = 0;
    OK(cuEventSynchronize(events[1]));
    OK(cuEventElapsedTime(&milliseconds, events[0], events[1]));
    *least_us = *least_us > 0 ? MIN(*least_us, 1000.0 * milliseconds) : 1000.0 * milliseconds;
}

static void stop_timing(double *least_us) {
    OK(cuEventRecord(events[1], timed_stream));
    read_timing(least_us);
}

static void facts(void) {
    char text[128] = "";
    int version = 0;
    int count = 0;
    size_t free_bytes = 0;
    size_t total_bytes = 0;
    OK(cuDriverGetVersion(&version));
    OK(cuDeviceGetCount(&count));
    OK(cuMemGetInfo_v2(&free_bytes, &total_bytes));
    OK(cuDeviceGetName(text, sizeof text, 0));
    printf("card=%s\ncards=%d\ndriver_version=%d\nfree_bytes=%zu\nmemory_gib=%.9g\n", text, count,
           version, free_bytes, (double)total_bytes / GIB);
    if (cuDeviceGetPCIBusId(text, sizeof text, 0) == CUDA_SUCCESS) {
        printf("bus=%s\n", text);
    }
    printf("major=%d\nminor=%d\nmultiprocessors=%d\nshared_kib=%d\n",
           probe_attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR),
           probe_attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR),
           probe_attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
           probe_attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR) / 1024);
}

static void print_rate(const char *name, double bytes, double microseconds) {
    printf("%s=%.4g\n", name, bytes / microseconds / 1000);
}

/* Times a short copy toward the tier while the other direction is kept busy. The other direction
 * has ten times as much to copy, so it outlasts the timed copy at any share that simgpu accepts. */
static void time_against_traffic(const CUdeviceptr memory[TIERS], enum tier toward,
                                 double *least_us) {
    static CUstream streams[TIERS];
    for (enum tier tier = 0; tier < TIERS && streams[tier] == NULL; tier++) {
        OK(cuStreamCreate(&streams[tier], CU_STREAM_NON_BLOCKING));
    }
    OK(cuCtxSynchronize());
    OK(cuMemcpyDtoDAsync_v2(memory[!toward] + DUPLEX_BYTES, memory[toward] + DUPLEX_BYTES,
                            BUFFER_BYTES - DUPLEX_BYTES, streams[!toward]));
    start_timing_at_once(streams[toward]);
    OK(cuMemcpyDtoDAsync_v2(memory[toward], memory[!toward], DUPLEX_BYTES, streams[toward]));
    OK(cuEventRecord(events[1], timed_stream));
    OK(cuStreamSynchronize(streams[!toward]));
    read_timing(least_us);
}

/* Prints each direction's duplex share: its copy rate while the other direction is busy, as a
 * fraction of its rate alone. The older figure duplex_share covers both directions, and is the mean
 * of the two shares. */
static void print_shares(const double alone_us[TIERS], const double duplex_us[TIERS]) {
    double shares[TIERS];
    for (enum tier tier = 0; tier < TIERS; tier++) {
        double share = alone_us[tier] * DUPLEX_BYTES / BUFFER_BYTES / duplex_us[tier];
        shares[tier] = MIN(MAX(share, 0.1), 1);
    }
    printf("duplex_share=%.3g\nduplex_share_to_device=%.3g\nduplex_share_to_host=%.3g\n",
           (shares[TIER_DEVICE] + shares[TIER_HOST]) / 2, shares[TIER_DEVICE], shares[TIER_HOST]);
}

/* Measures the copy rates, and the rates at which a kernel reads device and host memory. The buffer
 * is larger than any GPU's cache. Several kernels are timed together to amortise the launch
 * latency. */
static void rates(void) {
    CUdeviceptr memory[TIERS] = {probe_memory(TIER_DEVICE, BUFFER_BYTES),
                                 probe_memory(TIER_HOST, BUFFER_BYTES)};
    double copy_us[TIERS] = {0};
    double kernel_us[TIERS] = {0};
    double duplex_us[TIERS] = {0};
    probe_kernel("search");
    for (int round = 0; round < ROUNDS; round++) {
        for (enum tier tier = 0; tier < TIERS; tier++) {
            time_against_traffic(memory, tier, &duplex_us[tier]);
            start_timing(NULL);
            OK(cuMemcpyDtoDAsync_v2(memory[tier], memory[!tier], BUFFER_BYTES, NULL));
            stop_timing(&copy_us[tier]);
            start_timing(NULL);
            for (int i = 0; i < SEARCHES; i++) {
                probe_launch("search", memory[tier], BUFFER_BYTES, 1, NULL);
            }
            stop_timing(&kernel_us[tier]);
        }
    }
    print_rate("to_device_gbps", BUFFER_BYTES, copy_us[TIER_DEVICE]);
    print_rate("to_host_gbps", BUFFER_BYTES, copy_us[TIER_HOST]);
    print_rate("copy_gbps", 2 * BUFFER_BYTES, copy_us[TIER_DEVICE] + copy_us[TIER_HOST]);
    print_shares(copy_us, duplex_us);
    print_rate("memory_gbps", SEARCHES * BUFFER_BYTES, kernel_us[TIER_DEVICE]);
    print_rate("in_place_gbps", SEARCHES * BUFFER_BYTES, kernel_us[TIER_HOST]);
}

/* Measures the rate of a 16-bit matmul. Without cuBLAS, estimates the rate from the architecture's
 * typical FLOPs per clock cycle per multiprocessor. */
static void compute(void) {
    int major = probe_attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
    int minor = probe_attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
    if (!blas_start()) {
        double each = major == 10                ? 4608
                      : major == 9               ? 2304
                      : major == 8 && minor == 0 ? 1536
                                                 : 512;
        printf("tflops_is_estimate=1\ntflops=%.3g\n",
               each * probe_attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT) *
                   probe_attribute(CU_DEVICE_ATTRIBUTE_CLOCK_RATE) / 1e9);
        return;
    }
    CUdeviceptr matrices[3];
    for (size_t i = 0; i < COUNT(matrices); i++) {
        matrices[i] = probe_memory(TIER_DEVICE, (size_t)SIDE * SIDE * 2);
    }
    double product_us = 0;
    for (int round = 0; round < ROUNDS; round++) {
        start_timing(NULL);
        blas_multiply(matrices[0], matrices[1], matrices[2], SIDE);
        stop_timing(&product_us);
    }
    printf("tflops=%.4g\n", 2.0 * SIDE * SIDE * SIDE / product_us / 1e6);
}

static void time_calls(enum tier tier, size_t size_bytes, double least_us[CALLS_TIMED]) {
    CUdeviceptr start = probe_reserve(FRAMES * size_bytes);
    struct frame frames[FRAMES];
    for (int turn = 0; turn < ROUNDS * CALLS_TIMED; turn++) {
        enum call call = turn % CALLS_TIMED;
        start_timing(NULL);
        for (size_t i = 0; i < FRAMES; i++) {
            CUdeviceptr address = start + i * size_bytes;
            if (call == CREATE) {
                frames[i] = probe_frame(tier, size_bytes);
            } else if (call == MAP) {
                OK(cuMemMap(address, size_bytes, 0, frames[i].handle, 0));
            } else if (call == SET_ACCESS) {
                probe_check(frame_grant(frames[i].place, 1, address, size_bytes), "cuMemSetAccess");
            } else {
                OK(call == UNMAP ? cuMemUnmap(address, size_bytes)
                                 : cuMemRelease(frames[i].handle));
            }
        }
        stop_timing(&least_us[call]);
    }
}

/* Measures the virtual memory calls and a kernel launch. The cost of each virtual memory call is
 * modelled as a fixed time plus a time per MiB, fitted through its times for a small frame and a
 * large frame. */
static void costs(void) {
    static const char *const calls[] = {"create", "map", "set_access", "unmap", "release"};
    static const char *const tiers[] = {"device", "host"};
    size_t large_bytes = MAX(LARGE_FRAME_BYTES, 2 * page_bytes);
    double empty_us = 0;
    for (int round = 0; round < ROUNDS; round++) {
        start_timing(NULL);
        stop_timing(&empty_us);
    }
    for (enum tier tier = 0; tier < TIERS; tier++) {
        double small_us[CALLS_TIMED] = {0};
        double large_us[CALLS_TIMED] = {0};
        time_calls(tier, page_bytes, small_us);
        time_calls(tier, large_bytes, large_us);
        for (enum call call = 0; call < CALLS_TIMED; call++) {
            double slope = MAX(large_us[call] - small_us[call], 0) / FRAMES /
                           (double)(large_bytes - page_bytes);
            double fixed_us = (small_us[call] - empty_us) / FRAMES - slope * (double)page_bytes;
            printf("%s.%s_us=%.1f\n%s.%s_us_per_mib=%.2f\n", calls[call], tiers[tier],
                   MAX(fixed_us, 0), calls[call], tiers[tier], slope * MIB);
        }
    }
    CUdeviceptr page = probe_memory(TIER_DEVICE, page_bytes);
    CUstream busy = probe_stream();
    CUstream idle = probe_stream();
    double launches_us = 0;
    for (int round = 0; round < ROUNDS; round++) {
        start_timing(idle);
        for (int i = 0; i < LAUNCHES; i++) {
            probe_launch("add", page, sizeof(uint32_t), 1, busy);
        }
        stop_timing(&launches_us);
    }
    printf("launch_us=%.1f\n", launches_us / LAUNCHES);
}

const struct check measurements[] = {
    {"facts", facts}, {"rates", rates}, {"compute", compute}, {"costs", costs}, {NULL, NULL},
};
