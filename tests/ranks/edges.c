/* Tests of unusual uses of NCCL, and of ranks that compete for host memory. */
#include "tests/process/programs/c10_cuda.h"
#include "tests/ranks/team.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/sendfile.h>
#include <unistd.h>

/* The communicator takes 16 MiB of the limit, which leaves four pages. */
#define ROOMY "MEMSHIM_DEVICE_LIMIT=24MiB MEMSHIM_HOST_LIMIT=512MiB MEMSHIM_POLICY=lru "
#define BY_DEFAULT \
    "SIMGPU_DATA=0 MEMSHIM_CGROUP=ignore MEMSHIM_DEVICE_LIMIT=256MiB MEMSHIM_PAGE_SIZE=64MiB "
#define LARGE_PAGE (64 * MIB)

enum { WORDS = PAGE / 4 };

/* Loads a copy of simgpu's stand-in for NCCL, under a file name that the shim does not recognise as
 * NCCL's. */
static void *load_renamed_nccl(void) {
    char path[] = "/tmp/libcollectives-XXXXXX";
    int to = mkstemp(path);
    int from = open(build_path("simgpu/libncclsim.so"), O_RDONLY | O_CLOEXEC);
    CHECK(to >= 0 && from >= 0 && sendfile(to, from, NULL, 64 * MIB) > 0);
    close(from);
    close(to);
    void *library = dlopen(path, RTLD_NOW);
    unlink(path);
    CHECK(library != NULL);
    return library;
}

#define IN(library, name) ((__typeof__(&(name)))dlsym(library, #name))

static void reduce_through_a_renamed_library(void) {
    void *library = load_renamed_nccl();
    struct nccl_id id;
    void *comm = NULL;
    CHECK(IN(library, ncclGetUniqueId)(&id) == ncclSuccess);
    CHECK(IN(library, ncclCommInitRank)(&comm, 1, id, 0) == ncclSuccess);
    void *buffer = (void *)gpu_filled(PAGE, 1);
    gpu_filled(8 * LIMIT, 0);
    CHECK(IN(library, ncclAllReduce)(buffer, buffer, WORDS, NCCL_UINT32, NCCL_SUM, comm, NULL) ==
          ncclSuccess);
    OK(cuCtxSynchronize());
    CHECK(team_report_has("\"peak_unmanaged_bytes\": 16777216,") ||
          !team_report_has("\"unbounded_launches\": 0,"));
}

/* NCCL's kernels also use NCCL's internal memory, which appears in no call's arguments. */
Test(edges, a_collective_is_not_bounded_while_nccls_own_memory_is_paged) {
    cr_assert_eq(team_run(1, ROOMY, reduce_through_a_renamed_library), 0);
}

static void free_a_tensor_inside_a_group(void) {
    void *comm = team_join(0);
    CUdeviceptr sent = gpu_alloc(PAGE);
    CUdeviceptr received = gpu_filled(PAGE, 0);
    CUdeviceptr other = push_everything_out();
    gpu_tensor_event(sent, PAGE);
    OK(cuMemsetD32_v2(sent, 1 + rank, WORDS));
    CHECK(ncclGroupStart() == ncclSuccess);
    CHECK(ncclAllReduce((void *)sent, (void *)received, WORDS, NCCL_UINT32, NCCL_SUM, comm, NULL) ==
          ncclSuccess);
    gpu_tensor_event(sent, -(int64_t)PAGE);
    launch_elsewhere(4);
    OK(cuCtxSynchronize());
    OK(gpu_add(VETTED_MIX, other, LIMIT, 1, NULL));
    OK(gpu_add(VETTED_MIX, received, PAGE, 0, NULL));
    CHECK(ncclGroupEnd() == ncclSuccess);
    CHECK(gpu_holds(received, PAGE, 3));
}

/* ncclAllReduce is given the tensor before the free, but its kernel is not launched until
 * ncclGroupEnd. */
Test(edges, a_tensor_that_an_open_group_names_outlasts_its_grace_period) {
    cr_assert_eq(team_run(2, ROOMY, free_a_tensor_inside_a_group), 0);
}

static void work_after_a_deadline(void) {
    void *comm = team_join(0);
    CUstream stream = gpu_stream();
    CUstream own = gpu_stream();
    CUdeviceptr others[] = {gpu_filled(2 * PAGE, 0), gpu_filled(2 * PAGE, 0)};
    void *buffer = (void *)gpu_filled(PAGE, 1);
    CUdeviceptr counter = (CUdeviceptr)gpu_flag();
    OK(cuCtxSynchronize());
    team_await(0, (unsigned)rank);
    CHECK(ncclAllReduce(buffer, buffer, WORDS, NCCL_UINT32, NCCL_SUM, comm, stream) == ncclSuccess);
    for (int i = 0; rank == 0 && i < 300; i++) {
        OK(gpu_add(VETTED_MIX, counter, 4, 1, stream));
    }
    uint64_t in_place_bytes = simgpu_stats().bytes_in_place;
    for (size_t i = 0; rank == 0 && i < 4 * COUNT(others); i++) {
        OK(gpu_add(VETTED_MIX, others[i % COUNT(others)], 2 * PAGE, 1, own));
        OK(cuStreamSynchronize(own));
    }
    in_place_bytes = simgpu_stats().bytes_in_place - in_place_bytes;
    team_reach(1);
    OK(cuStreamSynchronize(stream));
    CHECK(rank == 1 || !team_report_has("\"deadlines_passed\": 0,"));
    CHECK(in_place_bytes == 0);
}

Test(edges, a_deadline_that_passed_behind_a_collective_does_not_stop_other_streams_fetches) {
    cr_assert_eq(
        team_run(2, ROOMY "MEMSHIM_POLICY=predict MEMSHIM_DEADLINE_MS=100", work_after_a_deadline),
        0);
}

static void queue_much_behind_a_collective(void) {
    enum { LAUNCHES = 600 };
    void *comm = team_join(0);
    CUstream stream = gpu_stream();
    push_everything_out();
    void *buffer = (void *)gpu_filled(PAGE, 1);
    CUdeviceptr counter = (CUdeviceptr)gpu_flag();
    team_await(0, (unsigned)rank);
    CHECK(ncclAllReduce(buffer, buffer, WORDS, NCCL_UINT32, NCCL_SUM, comm, stream) == ncclSuccess);
    for (int i = 0; i < LAUNCHES; i++) {
        OK(gpu_add(VETTED_MIX, counter, 4, 1, stream));
    }
    team_reach(1);
    OK(cuStreamSynchronize(stream));
}

/* A launch blocks once its stream holds 1,024 operations. Rank 1 joins the collective only after
 * rank 0 has queued all its launches. Those are fewer than 1,024, unless the shim adds too many
 * events. */
Test(edges, the_shims_events_do_not_fill_a_stream_that_waits_for_another_rank) {
    cr_assert_eq(team_run(2, ROOMY "MEMSHIM_DEADLINE_MS=100", queue_much_behind_a_collective), 0);
}

/* Returns this percentage of the machine's RAM plus the device limit, in bytes. All the ranks
 * together may pin 50% of RAM. */
static size_t beyond_the_device(unsigned percent_of_ram) {
    size_t size_bytes =
        (size_t)sysconf(_SC_PHYS_PAGES) / 100 * percent_of_ram * (size_t)getpagesize();
    return ROUND_UP(size_bytes, LARGE_PAGE) + 4 * LARGE_PAGE;
}

static CUdeviceptr cached;

static void empty_cache(void) {
    OK(cached != 0 ? cuMemFree_v2(cached) : CUDA_SUCCESS);
    cached = 0;
}

/* Allocates, writes and frees a tensor. Like PyTorch, it keeps the memory until empty_cache is
 * called. */
static void use_and_cache(size_t size_bytes) {
    CUdeviceptr address = 0;
    torch_empty_cache = empty_cache;
    OK(torch_allocate(&address, size_bytes));
    gpu_tensor_event(address, (int64_t)size_bytes);
    OK(cuMemsetD8_v2(address, 1, size_bytes));
    gpu_tensor_event(address, -(int64_t)size_bytes);
    launch_elsewhere(4);
    OK(cuCtxSynchronize());
    cached = address;
}

static void need_less_than_an_equal_part(void) {
    void *comm = team_join(0);
    void *word = gpu_flag();
    CHECK(ncclAllReduce(word, word, 1, NCCL_UINT32, NCCL_SUM, comm, NULL) == ncclSuccess);
    team_await(0, (unsigned)rank);
    use_and_cache(beyond_the_device(17));
    if (rank == 0) {
        use_and_cache(beyond_the_device(18));
        team_reach(1);
        team_await(1, 1);
    }
}

/* Neither rank's tensors ever need more than its equal share of host memory. */
Test(edges, one_ranks_cache_of_freed_tensors_does_not_starve_another) {
    cr_assert_eq(team_run(2, BY_DEFAULT, need_less_than_an_equal_part), 0);
}

static void map_a_handle_late(void) {
    size_t size_bytes = beyond_the_device(30);
    CUdeviceptr address = 0;
    if (rank == 0) {
        CUmemGenericAllocationHandle handle = 0;
        team_await(1, 1);
        OK(torch_reserve(&address, 2 * size_bytes));
        OK(torch_create(&handle, size_bytes));
        team_reach(1);
        team_await(1, 2);
        OK(cuMemMap(address, size_bytes, 0, handle, 0));
    } else {
        team_reach(1);
        team_await(0, 1);
        cuMemAlloc_v2(&address, size_bytes);
        team_reach(2);
        team_await(0, 2);
    }
}

/* PyTorch recovers from a failed cuMemCreate but not from a failed cuMemMap. The map may come
 * seconds after the create, because a map waits for unbounded work and pins the memory of earlier
 * handles. So the rank's claim on host memory (shim/process/ledger.h) must last until the map. */
Test(edges, a_handle_keeps_its_claim_until_it_is_mapped) {
    cr_assert_eq(team_run(2, BY_DEFAULT, map_a_handle_late), 0);
}

static void create_after_a_refused_eviction(void) {
    CUdeviceptr address = 0;
    if (rank == 0) {
        OK(cuMemAlloc_v2(&address, 8 * LARGE_PAGE));
        OK(cuMemsetD8_v2(address, 1, 8 * LARGE_PAGE));
        OK(cuCtxSynchronize());
        sleep(3);
        team_reach(1);
        team_await(1, 1);
        for (size_t i = 0; i < 8; i++) {
            OK(cuMemsetD8_v2(address + i * LARGE_PAGE, 2, LARGE_PAGE));
        }
        OK(cuCtxSynchronize());
        team_reach(2);
        team_await(1, 2);
        OK(torch_reserve(&address, 64 * LARGE_PAGE));
        OK(torch_create(&(CUmemGenericAllocationHandle){0}, 8 * LARGE_PAGE));
    } else {
        static CUdeviceptr addresses[2 << 14];
        size_t count = 0;
        team_await(0, 1);
        while (cuMemAlloc_v2(&addresses[count], LARGE_PAGE) == CUDA_SUCCESS) {
            CHECK(++count < COUNT(addresses));
        }
        team_reach(1);
        team_await(0, 2);
        while (count > 0) {
            OK(cuMemFree_v2(addresses[--count]));
        }
        team_reach(2);
        team_await(0, 3);
    }
}

Test(edges, a_segment_grows_once_the_other_rank_has_freed_its_memory) {
    cr_assert_eq(team_run(2, BY_DEFAULT "MEMSHIM_POLICY=lru", create_after_a_refused_eviction), 0);
}

static void wait_with_unused_memory(void) {
    void *comm = team_join(0);
    void *word = gpu_flag();
    CUdeviceptr address = 0;
    team_await(0, (unsigned)rank);
    /* Once memshim has had to pin memory a second time, it keeps that memory pinned for a while
     * after a free. So rank 0 is left with unused pinned memory. */
    for (int i = 0; i < (rank == 0 ? 2 : 1); i++) {
        size_t size_bytes = beyond_the_device(rank == 0 ? 40 : 20);
        OK(cuMemAlloc_v2(&address, size_bytes));
        OK(cuMemsetD8_v2(address, 1, size_bytes));
        OK(cuMemFree_v2(address));
    }
    CHECK(ncclAllReduce(word, word, 1, NCCL_UINT32, NCCL_SUM, comm, NULL) == ncclSuccess);
    OK(gpu_add(MIX, (CUdeviceptr)word, 4, 1, NULL));
    team_reach(1);
    OK(cuCtxSynchronize());
}

/* Rank 0's unbounded kernel waits for the collective, and therefore for rank 1's allocation. */
Test(edges, unused_memory_of_a_rank_that_waits_does_not_starve_the_rank_that_it_waits_for) {
    cr_assert_eq(team_run(2, BY_DEFAULT, wait_with_unused_memory), 0);
}
