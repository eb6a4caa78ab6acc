/* The ranks on a machine share one allowance of pinned memory, which is half of the RAM by default
 * (shim/process/ledger.h). These tests can use that much because frames take no real RAM with
 * SIMGPU_DATA=0. */
#include "tests/ranks/team.h"

#include <signal.h>
#include <unistd.h>

#define BY_DEFAULT \
    "SIMGPU_DATA=0 MEMSHIM_CGROUP=ignore MEMSHIM_DEVICE_LIMIT=256MiB MEMSHIM_PAGE_SIZE=64MiB "

static CUresult allocate(CUdeviceptr *address, unsigned percent_of_ram) {
    size_t size_bytes =
        (size_t)sysconf(_SC_PHYS_PAGES) / 100 * percent_of_ram * (size_t)getpagesize();
    CUresult result = cuMemAlloc_v2(address, size_bytes + 256 * MIB);
    return result ?: cuMemsetD8_v2(*address, 1, size_bytes + 256 * MIB) ?: cuCtxSynchronize();
}

static void take_turns(void) {
    CUdeviceptr address = 0;
    if (rank == 0) {
        team_await(1, 1);
        OK(allocate(&address, 40));
        team_reach(1);
        team_await(1, 2);
        OK(cuMemFree_v2(address));
        team_reach(2);
        team_await(1, 3);
    } else {
        team_reach(1);
        team_await(0, 1);
        EXPECT(allocate(&address, 20), CUDA_ERROR_OUT_OF_MEMORY);
        CHECK(team_report_has("other ranks"));
        team_reach(2);
        team_await(0, 2);
        OK(allocate(&address, 40));
    }
}

Test(host_memory, a_rank_gets_what_the_others_do_not_need_and_no_more) {
    cr_assert_eq(team_run(2, BY_DEFAULT, take_turns), 0);
}

static void outlive_a_rank(void) {
    CUdeviceptr address = 0;
    team_reach(1);
    team_await(1 - rank, 1 + rank);
    OK(allocate(&address, rank == 0 ? 40 : 20));
    if (rank == 0) {
        raise(SIGKILL);
    }
    EXPECT(allocate(&address, 20), CUDA_ERROR_OUT_OF_MEMORY);
}

/* An equal share of the allowance is kept for an absent rank, because that rank may not have
 * started yet. */
Test(host_memory, a_killed_ranks_claim_shrinks_to_an_equal_part) {
    cr_assert_eq(team_run(2, BY_DEFAULT, outlive_a_rank), 1U << 0);
}
