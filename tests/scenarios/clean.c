/* Pages that were only read go back to the host without a copy. */
#include "shim/memshim.h"
#include "tests/scenarios/scenario.h"

static CUdeviceptr weights, output, churn;

static uint64_t written_by_pressure(void) {
    OK(cuCtxSynchronize());
    uint64_t before = simgpu_stats().bytes_to_host;
    cr_assert_eq(memshim_create_checkpoint(0, &(memshim_buffer){(void *)weights, 2 * PAGE}, 1),
                 MEMSHIM_OK);
    return simgpu_stats().bytes_to_host - before;
}

static void read_weights(void) {
    OK(gpu_launch(MIX, &(struct mix_args){(uint32_t *)output, (uint32_t *)weights, 1, 1, 0, 0},
                  NULL));
}

/* The first kernel that is given a pointer is taken to write there. */
static void start(const char *variables) {
    gpu_start(variables);
    weights = gpu_filled(2 * PAGE, 7);
    output = (CUdeviceptr)gpu_flag();
    churn = push_everything_out();
    read_weights();
    cr_assert_eq(written_by_pressure(), 2 * PAGE);
    read_weights();
}

#define PROVED "MEMSHIM_POLICY=lru MEMSHIM_VETTED=mix:1 "

Test(clean, what_was_only_read_is_not_written_back) {
    start(SMALL PROVED);
    cr_assert_eq(written_by_pressure(), 0);
    cr_assert(gpu_holds(weights, 2 * PAGE, 7));
}

Test(clean, only_the_part_that_was_written_is) {
    start(SMALL PROVED);
    OK(cuMemsetD32_v2(weights + 4096, 8, 1024));
    OK(cuMemsetD32_v2(weights + 1024, 8, 256));
    cr_assert_eq(written_by_pressure(), 8192 - 1024);
    cr_assert(gpu_holds(weights + 1024, 1024, 8) && gpu_holds(weights + 2048, 2048, 7) &&
              gpu_holds(weights + 4096, 4096, 8));
}

Test(clean, unbounded_work_may_have_written_anything) {
    start(SMALL PROVED);
    uint32_t *flag = gpu_flag();
    *flag = 1;
    OK(gpu_launch(SPIN, &(struct spin_args){flag}, NULL));
    cr_assert_eq(written_by_pressure(), 2 * PAGE);
}

Test(clean, so_may_whoever_it_was_pinned_for) {
    start(SMALL PROVED);
    cr_assert_eq(memshim_pin((void *)weights, PAGE), MEMSHIM_OK);
    cr_assert_eq(memshim_unpin((void *)weights, PAGE), MEMSHIM_OK);
    cr_assert_eq(written_by_pressure(), PAGE);
}

Test(clean, copies_yield_to_what_needs_the_host) {
    start("MEMSHIM_DEVICE_LIMIT=8MiB MEMSHIM_HOST_LIMIT=12MiB " PROVED);
    CUdeviceptr rest = gpu_filled(4 * PAGE, 9);
    cr_assert(gpu_holds(weights, 2 * PAGE, 7) && gpu_holds(rest, 4 * PAGE, 9) &&
              gpu_holds(churn, LIMIT, 0));
}

Test(clean, a_page_on_the_host_is_mapped_only_for_work_that_may_touch_it) {
    start(SMALL PROVED);
    written_by_pressure();
    uint64_t before = simgpu_stats().unmaps;
    read_weights();
    cr_assert_eq(simgpu_stats().unmaps, before);
}
