/* Tests of the slowdown that the report attributes to using host pages in place. The device is full
 * of locked pages, so nothing moves and no launch stalls for a move. */
#include "shim/memshim.h"
#include "tests/scenarios/scenario.h"

#include <stdlib.h>

#define FULL                                                                 \
    "MEMSHIM_DEVICE_LIMIT=8MiB MEMSHIM_HOST_LIMIT=64MiB MEMSHIM_POLICY=lru " \
    "SIMGPU_PROFILE=rtx4090 "

enum { STEPS = 4, RESIDENT_LAUNCHES = 32, BYTES = 2 * PAGE };

/* If this is 1, the kernel reads each word as well as writing it, which no estimate allows for. */
static uint32_t keep;
static CUstream stream;
static CUdeviceptr on_device, on_host;

static void start(void) {
    gpu_start(FULL);
    stream = gpu_stream();
    for (int i = 0; i < 2; i++) {
        on_device = gpu_filled(BYTES, 0);
        cr_assert_eq(memshim_pin((void *)on_device, BYTES), MEMSHIM_OK);
    }
    on_host = gpu_filled(BYTES, 0);
}

static double reported(const char *field) {
    static char text[1 << 18];
    gpu_read_report(text, sizeof text);
    const char *value = strstr(text, field) + strlen(field) + strlen("\": ");
    return strncmp(value, "null", 4) == 0 ? -1 : strtod(value, NULL);
}

/* Runs one step, whose last launch uses `last`. Most launches use device memory, so about half of
 * the time is lost if `last` is on the host. */
static void step(CUdeviceptr last) {
    for (int i = 0; i <= RESIDENT_LAUNCHES; i++) {
        uint32_t *words = (uint32_t *)(i < RESIDENT_LAUNCHES ? on_device : last);
        OK(gpu_launch(VETTED_MIX, &(struct mix_args){words, NULL, BYTES / 4, 1, keep, 1}, stream));
    }
}

static CUgraphExec capture_step(CUdeviceptr last) {
    CUgraph graph = NULL;
    CUgraphExec exec = NULL;
    OK(cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    step(last);
    OK(cuStreamEndCapture(stream, &graph));
    OK(cuGraphInstantiateWithFlags(&exec, graph, 0));
    return exec;
}

static double time_steps(CUdeviceptr last, bool as_graph) {
    CUgraphExec exec = as_graph ? capture_step(last) : NULL;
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

static void expect_true_speed(bool as_graph) {
    double resident_ns = time_steps(on_device, as_graph);
    double speed = resident_ns / time_steps(on_host, as_graph);
    OK(gpu_add(VETTED_MIX, on_device, 4, 1, stream));
    OK(cuStreamSynchronize(stream));
    cr_assert_lt(speed, 0.7);
    cr_assert_float_eq(reported("steady_speed"), speed, 0.05, "%f, not %f",
                       reported("steady_speed"), speed);
    cr_assert(reported("run_speed") > speed && reported("run_speed") < 0.95);
}

Test(slowdown, is_timed_against_an_equivalent_launch_on_the_device) {
    keep = 1;
    start();
    expect_true_speed(false);
    cr_assert_eq(reported("least_host_bytes"), BYTES);
}

Test(slowdown, is_estimated_inside_a_graph) {
    start();
    expect_true_speed(true);
}

Test(slowdown, is_not_known_in_an_arena) {
    start();
    time_steps(gpu_filled(2 * BYTES, 0) + BYTES, false);
    cr_assert(reported("steady_seconds") > 0 && reported("steady_speed") < 0 &&
              reported("run_speed") < 0);
}
