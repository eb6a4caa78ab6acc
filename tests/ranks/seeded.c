/* Random jobs of two to four ranks, each drawn from a seed. No rank may hang and no byte may be
 * lost.
 *
 * A job is a few rounds of kernels, allocations, all-reduces and ring exchanges, over two
 * communicators. In some rounds one rank starts only after another has submitted the whole round,
 * so any call that waits for a collective deadlocks. In some jobs a rank is killed or faults, and
 * the others abort their communicators as a framework's watchdog would. A job that fails is run
 * again with the shim off, to show whether the job itself is at fault.
 *
 * Set TEST_RANK_SEEDS="FIRST COUNT" to run other seeds. */
#include "tests/ranks/team.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { ROUNDS = 4, ACTIONS = 8, BUFFERS_EACH = 6, BYTES = 3 * MIB, WORDS = BYTES / 4, SEEDS = 12 };

/* Every rank tracks the value that each buffer should hold on every rank. The first buffer takes
 * part in no collective, so its value is known even if another rank dies. */
static struct buffer {
    CUdeviceptr address;
    CUevent exchanged;
    uint32_t values[MOST_RANKS];
} buffers[BUFFERS_EACH];

static struct {
    uint64_t random; /* every rank draws the same numbers */
    enum { SURVIVES, IS_KILLED, FAULTS } fate;
    int doomed_rank;
    unsigned doomed_round;
} job;

static void *comms[COMMUNICATORS];
static CUstream compute, streams[COMMUNICATORS];
static bool is_broken;

static unsigned draw(unsigned below) {
    return random_below(&job.random, below);
}

static void add(struct buffer *buffer, const char *kernel) {
    OK(cuStreamWaitEvent(compute, buffer->exchanged, 0));
    OK(gpu_add(kernel, buffer->address, BYTES, 1 + (uint32_t)rank, compute));
    for (int i = 0; i < ranks; i++) {
        buffer->values[i] += 1 + (uint32_t)i;
    }
}

static void follow_compute(int number, const struct buffer *buffer) {
    OK(cuStreamWaitEvent(compute, buffer->exchanged, 0));
    OK(cuEventRecord(buffer->exchanged, compute));
    OK(cuStreamWaitEvent(streams[number], buffer->exchanged, 0));
}

static void all_reduce(int number, struct buffer *buffer) {
    void *address = (void *)buffer->address;
    is_broken |=
        team_launched(comms[number], ncclAllReduce(address, address, WORDS, NCCL_UINT32, NCCL_SUM,
                                                   comms[number], streams[number])) != ncclSuccess;
    OK(cuEventRecord(buffer->exchanged, streams[number]));
    uint32_t sum = 0;
    for (int i = 0; i < ranks; i++) {
        sum += buffer->values[i];
    }
    for (int i = 0; i < ranks; i++) {
        buffer->values[i] = sum;
    }
}

static void pass_round_the_ring(int number, const struct buffer *from, struct buffer *to) {
    void *comm = comms[number];
    follow_compute(number, from);
    follow_compute(number, to);
    ncclGroupStart();
    ncclSend((void *)from->address, WORDS, NCCL_UINT32, (rank + 1) % ranks, comm, streams[number]);
    ncclRecv((void *)to->address, WORDS, NCCL_UINT32, (rank + ranks - 1) % ranks, comm,
             streams[number]);
    is_broken |= team_launched(comm, ncclGroupEnd()) != ncclSuccess;
    OK(cuEventRecord(from->exchanged, streams[number]));
    OK(cuEventRecord(to->exchanged, streams[number]));
    for (int i = 0; i < ranks; i++) {
        to->values[(i + 1) % ranks] = from->values[i];
    }
}

/* Takes one random action. Returns the address of the scratch buffer that the action allocated, or
 * 0. */
static CUdeviceptr act(void) {
    unsigned first = draw(BUFFERS_EACH - 1);
    struct buffer *pair[] = {
        &buffers[1 + first],
        &buffers[1 + (first + 1 + draw(BUFFERS_EACH - 2)) % (BUFFERS_EACH - 1)]};
    CUdeviceptr scratch = 0;
    switch (draw(8)) {
    case 0:
        /* Odd ranks launch the two all-reduces in the opposite order. */
        follow_compute(0, pair[0]);
        follow_compute(1, pair[1]);
        all_reduce(rank % 2, pair[rank % 2]);
        all_reduce(1 - rank % 2, pair[1 - rank % 2]);
        break;
    case 1:
        pass_round_the_ring((int)draw(COMMUNICATORS), pair[0], pair[1]);
        break;
    case 2:
        scratch = gpu_alloc(BYTES);
        OK(cuMemsetD32Async(scratch, 1, WORDS, compute));
        break;
    case 3:
        add(pair[0], draw(2) == 0 ? MIX : VETTED_MIX);
        break;
    default:
        add(&buffers[draw(BUFFERS_EACH)], VETTED_MIX);
    }
    return scratch;
}

static void wait_as_a_watchdog_would(void) {
    for (int number = 0; number < COMMUNICATORS; number++) {
        while (!is_broken && cuStreamQuery(streams[number]) == CUDA_ERROR_NOT_READY) {
            for (int each = 0, state = 0; each < COMMUNICATORS; each++) {
                is_broken |= ncclCommGetAsyncError(comms[each], &state) != ncclSuccess ||
                             state != ncclSuccess;
            }
        }
    }
    for (int number = 0; is_broken && number < COMMUNICATORS; number++) {
        CHECK(ncclCommAbort(comms[number]) == ncclSuccess);
    }
    OK(cuCtxSynchronize());
}

/* Ends the doomed rank. If its fate is a GPU fault, the rank first makes more CUDA calls, which
 * must return and not hang. */
static void meet_fate(void) {
    if (job.fate == FAULTS) {
        CUstream stream = gpu_stream();
        gpu_add(VETTED_MIX, PAGE, BYTES, 1, stream);
        CHECK(cuStreamSynchronize(stream) == CUDA_ERROR_ILLEGAL_ADDRESS);
        CHECK(cuMemsetD32Async(buffers[0].address, 0, WORDS, compute) != CUDA_SUCCESS);
        _exit(0);
    }
    raise(SIGKILL);
}

static void run_round(unsigned round) {
    int early = (int)draw((unsigned)ranks);
    int late = (int)draw((unsigned)ranks);
    unsigned fatal_action = draw(ACTIONS);
    CUdeviceptr scratches[ACTIONS];
    if (rank == late && late != early) {
        team_await(early, round);
    }
    for (unsigned i = 0; i < ACTIONS; i++) {
        if (job.fate != SURVIVES && rank == job.doomed_rank && round == job.doomed_round &&
            i == fatal_action) {
            meet_fate();
        }
        scratches[i] = act();
    }
    team_reach(round);
    wait_as_a_watchdog_would();
    for (unsigned i = 0; i < ACTIONS; i++) {
        OK(scratches[i] != 0 ? cuMemFree_v2(scratches[i]) : CUDA_SUCCESS);
    }
}

/* Decides what becomes of the job, and returns its number of ranks. The test and each rank call
 * this with the same seed. */
static int draw_job(unsigned long seed) {
    job.random = seed;
    int count = 2 + (int)draw(MOST_RANKS - 1);
    job.fate = seed % 3;
    job.doomed_rank = (int)draw((unsigned)count);
    job.doomed_round = 2 + draw(ROUNDS);
    return count;
}

static void run_job(void) {
    const char *seed = getenv("TEST_SEED") ?: "";
    CHECK(seed[0] != '\0');
    draw_job(strtoul(seed, NULL, 10));
    compute = gpu_stream();
    for (int number = 0; number < COMMUNICATORS; number++) {
        comms[number] = team_join(number);
        streams[number] = gpu_stream();
    }
    for (struct buffer *buffer = buffers; buffer < buffers + BUFFERS_EACH; buffer++) {
        buffer->address = gpu_filled(BYTES, 0);
        OK(cuEventCreate(&buffer->exchanged, CU_EVENT_DISABLE_TIMING));
    }
    team_reach(1);
    for (int other = 0; other < ranks; other++) {
        team_await(other, 1);
    }
    for (unsigned round = 2; round < 2 + ROUNDS && !is_broken; round++) {
        run_round(round);
    }
    CHECK(!is_broken || job.fate != SURVIVES);
    for (int i = 0; i < (is_broken ? 1 : BUFFERS_EACH); i++) {
        CHECK(gpu_holds(buffers[i].address, BYTES, buffers[i].values[rank]));
    }
    for (int number = 0; !is_broken && number < COMMUNICATORS; number++) {
        CHECK(ncclCommDestroy(comms[number]) == ncclSuccess);
    }
}

static bool passes(unsigned long seed, const char *mode) {
    static const char *const policies[] = {"predict", "lru", "predict", "importance"};
    int count = draw_job(seed);
    const char *policy = policies[draw(COUNT(policies))];
    unsigned limit_mib = COMMUNICATORS * COMMUNICATOR_MIB + 8 + 2 * draw(4);
    unsigned is_blocking = draw(3) != 0;
    char variables[256];
    snprintf(variables, sizeof variables,
             "MEMSHIM_MODE=%s MEMSHIM_POLICY=%s MEMSHIM_DEVICE_LIMIT=%uMiB "
             "MEMSHIM_HOST_LIMIT=128MiB MEMSHIM_DEADLINE_MS=10 "
             "SIMGPU_REMAP_DRAINS=%lu SIMGPU_SEED=%lu NCCL_COMM_BLOCKING=%u TEST_SEED=%lu",
             mode, policy, limit_mib, seed % 2, seed / 2 % 2 * seed, is_blocking, seed);
    return team_run(count, variables, run_job) == (unsigned)(job.fate == IS_KILLED)
                                                      << job.doomed_rank;
}

Test(seeded, no_rank_hangs_or_loses_a_byte) {
    char *rest = getenv("TEST_RANK_SEEDS");
    unsigned long first = rest != NULL ? strtoul(rest, &rest, 10) : 1;
    unsigned long count = rest != NULL ? strtoul(rest, NULL, 10) : SEEDS;
    for (unsigned long seed = first; seed < first + count; seed++) {
        bool has_passed = passes(seed, "manage");
        cr_assert(has_passed || passes(seed, "off"), "seed %lu fails without the shim too", seed);
        cr_assert(has_passed, "seed %lu fails; run it again with TEST_RANK_SEEDS='%lu 1'", seed,
                  seed);
    }
}
