/* Tests of which memory NCCL's kernels may touch, and of which pages may move while those kernels
 * run. A host page stays unmapped until submitted work refers to it. So if the shim underestimates
 * the length of a collective's buffer, simgpu faults the kernel. */
#include "tests/ranks/team.h"

#include <dlfcn.h>

/* The communicator takes 16 MiB of the limit, which leaves four pages. */
#define ROOMY "MEMSHIM_DEVICE_LIMIT=24MiB MEMSHIM_HOST_LIMIT=512MiB "
#define ALL_BOUNDED "\"unbounded_launches\": 0,"
#define DONE(call) CHECK(team_launched(comm, call) == ncclSuccess)

/* Each block that a rank sends or receives is one page and one word long, so it spans two pages. */
enum { WORDS = PAGE / 4 + 1, BLOCK = 4 * WORDS, FILLING = 100 };

static void *comm;
static CUstream stream;
static char *sent, *received;

static void join(void) {
    comm = team_join(0);
    stream = gpu_stream();
    sent = (char *)gpu_alloc(3 * PAGE);
    received = (char *)gpu_alloc(3 * PAGE);
}

/* Rank 0 sends blocks of 1 and 2, and rank 1 blocks of 11 and 12. */
static void refill_on_the_host(void) {
    OK(cuMemsetD32_v2((CUdeviceptr)sent, 10 * rank + 1, WORDS));
    OK(cuMemsetD32_v2((CUdeviceptr)sent + BLOCK, 10 * rank + 2, WORDS));
    OK(cuMemsetD32_v2((CUdeviceptr)received, FILLING, 2 * WORDS));
    OK(cuCtxSynchronize());
    gpu_churn(LIMIT);
}

static void expect_blocks(uint32_t first, uint32_t second) {
    OK(cuStreamSynchronize(stream));
    CHECK(gpu_holds((CUdeviceptr)received, BLOCK, first));
    CHECK(gpu_holds((CUdeviceptr)received + BLOCK, BLOCK, second));
    refill_on_the_host();
}

static void make_every_call(void) {
    join();
    uint32_t *scalar = (uint32_t *)gpu_filled(PAGE, 3);
    refill_on_the_host();
    DONE(ncclAllReduce(sent, received, WORDS, NCCL_UINT32, NCCL_SUM, comm, stream));
    expect_blocks(12, FILLING);
    DONE(ncclAllGather(sent, received, WORDS, NCCL_UINT32, comm, stream));
    expect_blocks(1, 11);
    DONE(ncclReduceScatter(sent, received, WORDS, NCCL_UINT32, NCCL_SUM, comm, stream));
    expect_blocks(rank == 0 ? 12 : 14, FILLING);
    DONE(ncclAlltoAll(sent, received, WORDS, NCCL_UINT32, comm, stream));
    expect_blocks(1 + rank, 11 + rank);
    DONE(ncclBroadcast(rank == 1 ? sent : NULL, received, WORDS, NCCL_UINT32, 1, comm, stream));
    expect_blocks(11, FILLING);
    DONE(ncclReduce(sent, rank == 1 ? received : NULL, WORDS, NCCL_UINT32, NCCL_SUM, 1, comm,
                    stream));
    expect_blocks(rank == 1 ? 12 : FILLING, FILLING);
    DONE(ncclGather(sent, received, WORDS, NCCL_UINT32, 0, comm, stream));
    expect_blocks(rank == 0 ? 1 : FILLING, rank == 0 ? 11 : FILLING);
    DONE(ncclScatter(sent, received, WORDS, NCCL_UINT32, 1, comm, stream));
    expect_blocks(11 + rank, FILLING);

    int multiply = 0;
    DONE(ncclRedOpCreatePreMulSum(&multiply, scalar, NCCL_UINT32, ncclScalarDevice, comm));
    DONE(ncclAllReduce(sent, received, WORDS, NCCL_UINT32, multiply, comm, stream));
    expect_blocks(36, FILLING);
    DONE(ncclRedOpDestroy(multiply, comm));

    DONE(ncclGroupStart());
    DONE(ncclSend(sent + BLOCK, WORDS, NCCL_UINT32, 1 - rank, comm, stream));
    DONE(ncclGroupStart());
    DONE(ncclRecv(received + BLOCK, WORDS, NCCL_UINT32, 1 - rank, comm, stream));
    DONE(ncclGroupEnd());
    DONE(ncclAllReduce(sent, received, WORDS, NCCL_UINT32, NCCL_SUM, comm, stream));
    DONE(ncclGroupEnd());
    expect_blocks(12, rank == 0 ? 12 : 2);
    CHECK(team_report_has(ALL_BOUNDED) && team_report_has("\"kind\": \"all_to_all\""));
}

/* The lru policy fetches every page that is used, so each is unmapped when it is evicted again. The
 * default policy leaves a barely used page mapped on the host, where an overrun goes unseen. */
Test(collectives, each_is_bounded_by_its_arguments) {
    cr_assert_eq(team_run(2, ROOMY "MEMSHIM_POLICY=lru", make_every_call), 0);
}

Test(collectives, so_is_each_of_a_non_blocking_communicator) {
    cr_assert_eq(team_run(2, ROOMY "NCCL_COMM_BLOCKING=0", make_every_call), 0);
}

/* Rank 1 joins the collective only after rank 0 has done other work. Returns how many pages were
 * unmapped during that work. */
static uint64_t work_beside_a_collective(void) {
    join();
    CUdeviceptr others[] = {gpu_filled(PAGE, 0), gpu_filled(PAGE, 0), gpu_filled(PAGE, 0)};
    CUstream own = gpu_stream();
    refill_on_the_host();
    team_await(0, (unsigned)rank);
    DONE(ncclAllReduce(sent, sent, WORDS, NCCL_UINT32, NCCL_SUM, comm, stream));
    uint64_t unmaps = simgpu_stats().unmaps;
    for (size_t i = 0; i < 4 * COUNT(others); i++) {
        OK(gpu_add(VETTED_MIX, others[i % COUNT(others)], PAGE, 1, own));
        OK(cuStreamSynchronize(own));
    }
    unmaps = simgpu_stats().unmaps - unmaps;
    team_reach(1);
    OK(cuStreamSynchronize(stream));
    CHECK(gpu_holds((CUdeviceptr)sent, BLOCK, 12) && gpu_holds(others[2], PAGE, 4));
    return unmaps;
}

static void expect_moves_beside_it(void) {
    CHECK(work_beside_a_collective() >= 6 || rank == 1);
    CHECK(team_report_has(ALL_BOUNDED) && team_report_has("\"deadlines_passed\": 0,"));
}

Test(collectives, one_that_waits_for_a_slow_rank_delays_only_its_own_pages) {
    cr_assert_eq(team_run(2, ROOMY "MEMSHIM_POLICY=lru", expect_moves_beside_it), 0);
}

static void expect_no_move_beside_it(void) {
    CHECK(work_beside_a_collective() == 0 || rank == 1);
    CHECK(team_report_has("remaps wait for running kernels"));
}

/* A remap here would deadlock: it would wait for the collective, which waits for rank 1, which
 * waits for rank 0. */
Test(collectives, where_remaps_wait_for_kernels_none_is_made_beside_one) {
    cr_assert_eq(
        team_run(2, ROOMY "SIMGPU_REMAP_DRAINS=1 MEMSHIM_DEADLINE_MS=20", expect_no_move_beside_it),
        0);
}

static void look_up_a_future_call(void) {
    join();
    refill_on_the_host();
    CHECK(dlsym(RTLD_DEFAULT, "ncclAllToSome") == NULL);
    DONE(ncclAllReduce(sent, received, WORDS, NCCL_UINT32, NCCL_SUM, comm, stream));
    expect_blocks(12, FILLING);
    CHECK(team_report_has(ALL_BOUNDED));
    DONE(ncclGroupStart());
    DONE(ncclAllReduce(sent, received, WORDS, NCCL_UINT32, NCCL_SUM, comm, stream));
    DONE(ncclGroupEnd());
    expect_blocks(12, FILLING);
    CHECK(team_report_has("a function of NCCL's that memshim does not know"));
}

Test(collectives, a_group_that_an_unknown_call_may_have_joined_is_unbounded) {
    cr_assert_eq(team_run(2, ROOMY, look_up_a_future_call), 0);
}

static void register_a_buffer(void) {
    join();
    refill_on_the_host();
    DONE(ncclCommRegister(comm, sent, 3 * PAGE, &(void *){NULL}));
    gpu_churn(2 * LIMIT);
    CHECK(link_bytes_to_use((CUdeviceptr)sent, BLOCK) == 0);
    CHECK(link_bytes_to_use((CUdeviceptr)received, BLOCK) > 0);
    CHECK(team_report_has("\"peak_unmanaged_bytes\": 16777216,"));
}

Test(collectives, registered_buffers_and_nccls_own_stay_on_the_device) {
    cr_assert_eq(team_run(2, ROOMY "MEMSHIM_POLICY=lru", register_a_buffer), 0);
}

Test(collectives, those_of_a_process_with_several_gpus_are_unbounded) {
    gpu_start(ROOMY "SIMGPU_DEVICES=2");
    void *comms[2];
    CUcontext contexts[2];
    CUdeviceptr buffers[2];
    cr_assert_eq(ncclCommInitAll(comms, 2, NULL), ncclSuccess);
    cr_assert_eq(ncclGroupStart(), ncclSuccess);
    for (int i = 0; i < 2; i++) {
        OK(cuDevicePrimaryCtxRetain(&contexts[i], i));
        OK(cuCtxSetCurrent(contexts[i]));
        buffers[i] = gpu_filled(BLOCK, 1 + i);
        push_everything_out();
        cr_assert_eq(ncclAllReduce((void *)buffers[i], (void *)buffers[i], WORDS, NCCL_UINT32,
                                   NCCL_SUM, comms[i], NULL),
                     ncclSuccess);
    }
    cr_assert_eq(ncclGroupEnd(), ncclSuccess);
    for (int i = 0; i < 2; i++) {
        OK(cuCtxSetCurrent(contexts[i]));
        cr_assert(gpu_holds(buffers[i], BLOCK, 3));
        cr_assert_eq(ncclCommDestroy(comms[i]), ncclSuccess);
    }
    cr_assert(team_report_has("drives several GPUs"));
}
