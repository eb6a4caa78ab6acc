/* What the report says that use in place has cost. The device is full of locked pages, so nothing
 * moves, and there are no stalls. */
#include "shim/memshim.h"
#include "tests/scenarios/scenario.h"

#include <stdlib.h>

#define FULL                                                                  \
    "MEMSHIM_DEVICE_LIMIT=16MiB MEMSHIM_HOST_LIMIT=64MiB MEMSHIM_POLICY=lru " \
    "SIMGPU_PROFILE=rtx4090 "

enum { STEPS = 6, BYTES = 4 * PAGE };

static CUstream stream;
static CUdeviceptr on_device, on_host;

static void start(void) {
    gpu_start(FULL);
    stream = gpu_stream();
    on_device = gpu_filled(2 * BYTES, 0);
    cr_assert_eq(memshim_pin((void *)on_device, 2 * BYTES), MEMSHIM_OK);
    on_host = gpu_filled(BYTES, 0);
}

static double reported(const char *field) {
    static char text[1 << 18];
    gpu_read_report(text, sizeof text);
    const char *value = strstr(text, field) + strlen(field) + strlen("\": ");
    return strncmp(value, "null", 4) == 0 ? -1 : strtod(value, NULL);
}

/* Most of the work is on the device, so that about half of the time is lost. */
static void step(CUdeviceptr last) {
    for (int i = 0; i < 16; i++) {
        OK(gpu_add(VETTED_MIX, on_device, 2 * BYTES, 1, stream));
    }
    OK(gpu_add(VETTED_MIX, last, BYTES, 1, stream));
}

static double time_steps(CUdeviceptr last, CUgraphExec exec) {
    uint64_t start_ns = simgpu_stats().clock_ns;
    for (int i = 0; i < STEPS; i++) {
        if (exec != NULL) {
            OK(cuGraphLaunch(exec, stream));
        } else {
            step(last);
        }
        OK(cuStreamSynchronize(stream));
        cr_assert_eq(memshim_mark_step(), MEMSHIM_OK);
    }
    return (double)(simgpu_stats().clock_ns - start_ns);
}

static void expect_true_speed(CUgraphExec exec) {
    double resident_ns = time_steps(on_device, NULL);
    double speed = resident_ns / time_steps(on_host, exec);
    OK(gpu_add(VETTED_MIX, on_device, 4, 1, stream));
    OK(cuStreamSynchronize(stream));
    cr_assert_lt(speed, 0.7);
    cr_assert_float_eq(reported("steady_speed"), speed, 0.05, "%f, not %f",
                       reported("steady_speed"), speed);
    cr_assert(reported("run_speed") > speed && reported("run_speed") < 0.95);
}

Test(slowdown, is_timed_for_a_kernel) {
    start();
    expect_true_speed(NULL);
    cr_assert_eq(reported("least_host_bytes"), BYTES);
}

Test(slowdown, counts_each_use_inside_a_graph) {
    CUgraph graph = NULL;
    CUgraphExec exec = NULL;
    start();
    OK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    step(on_host);
    OK(cuStreamEndCapture(stream, &graph));
    OK(cuGraphInstantiateWithFlags(&exec, graph, 0));
    expect_true_speed(exec);
}

Test(slowdown, is_not_known_in_an_arena) {
    start();
    time_steps(gpu_filled(2 * BYTES, 0) + BYTES, NULL);
    cr_assert(reported("steady_seconds") > 0 && reported("steady_speed") < 0 &&
              reported("run_speed") < 0);
}
