/* The property test runs seeded random programs (model.h) under the shim. Each program has a
 * process of its own, and one runs on every CPU.
 *
 *     property FIRST_SEED COUNT [faults]
 *
 * The seed also picks the policy, the memory limits, the number of threads, the driver's version,
 * when simgpu runs queued work, and each setting that makes simgpu stricter than its default. One
 * seed in four has MEMSHIM_VERIFY=on, and one in nine runs the program of clean.h instead. With
 * `faults`, a few calls of one driver function fail in each program of model.h. */
#include "tests/property/clean.h"
#include "tests/property/model.h"

#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MOST_THREADS = 3, TIME_LIMIT_S = 120, CLEAN_EVERY = 9, VERIFY_EVERY = 4 };

/* simgpu interprets the PTX of memshim's digest kernel for only one seed in this many, because
 * interpreting makes a seed about ten times as slow. */
enum { INTERPRET_EVERY = 61 };

static void inject_fault(uint64_t *random) {
    static const char *const calls[] = {"cuMemCreate",   "cuMemMap",        "cuMemSetAccess",
                                        "cuMemUnmap",    "cuMemRelease",    "cuEventQuery",
                                        "cuEventCreate", "cuCtxRecordEvent"};
    const char *call = calls[random_below(random, COUNT(calls))];
    uint32_t skip = random_below(random, 60);
    __typeof__(&simgpu_fail) fail = dlsym(RTLD_DEFAULT, "simgpu_fail");
    OK(fail != NULL ? CUDA_SUCCESS : CUDA_ERROR_NOT_SUPPORTED);
    fail(call, skip, 1 + random_below(random, 3), CUDA_ERROR_OUT_OF_MEMORY);
}

static bool run_schedule(uint64_t seed, bool with_faults) {
    static const char *const policies[] = {"predict", "lru",   "predict", "importance",
                                           "predict", "spill", "predict"};
    static const unsigned unvetted_percents[] = {0, 10, 10, 50};
    static struct actor actors[MOST_THREADS];
    uint64_t random = seed;
    unsigned threads = 1 + random_below(&random, MOST_THREADS);
    uint64_t device_bytes = 2 * MIB * (2 + random_below(&random, 3 * threads));
    uint64_t host_bytes = MIB * (16 + 2 * random_below(&random, 8)) * threads;
    bool drains = random_below(&random, 4) == 0;
    int driver = random_below(&random, 8) == 0 ? 12040 : 13000;
    bool pageable_waits = random_below(&random, 4) == 0;
    bool has_optional_flags = random_below(&random, 8) != 0;
    const char *nodes = driver >= 13000 && random_below(&random, 4) == 0 ? "6MiB,refuses" : "any";
    char variables[512];
    snprintf(
        variables, sizeof variables,
        "MEMSHIM_POLICY=%s MEMSHIM_DEVICE_LIMIT=%ju MEMSHIM_HOST_LIMIT=%ju MEMSHIM_DEADLINE_MS=%d "
        "SIMGPU_SEED=%ju SIMGPU_REMAP_DRAINS=%d SIMGPU_DRIVER=%d SIMGPU_PAGEABLE_WAITS=%d "
        "SIMGPU_OPTIONAL_FLAGS=%d SIMGPU_NODES=%s",
        policies[seed % COUNT(policies)], (uintmax_t)device_bytes, (uintmax_t)host_bytes,
        seed % 5 == 0 ? 2000 : 5, (uintmax_t)(seed % 2 * seed), drains, driver, pageable_waits,
        has_optional_flags, nodes);
    CUcontext context = gpu_start(variables);
    /* A real driver may wait at any copy from pageable memory. */
    pageable_waits |= dlsym(RTLD_DEFAULT, "simgpu_stats") == NULL;
    /* memshim copies pages in the context that was used first, so destroying that context is the
     * hardest case. `elder` is such a context, and the first thread may destroy it. */
    CUcontext elder = NULL;
    if (random_below(&random, 2) == 0) {
        OK(cuCtxCreate_v2(&elder, 0, 0));
        gpu_alloc(4);
        OK(cuCtxPopCurrent_v2(&elder));
    }
    for (unsigned i = 0; i < threads; i++) {
        actors[i] = (struct actor){
            .context = context,
            .elder = i == 0 ? elder : NULL,
            .seed = seed * MOST_THREADS + i,
            .is_alone = threads == 1,
            .uses_graphs = seed % 5 == 0,
            .pageable_waits = pageable_waits,
            .unvetted_percent = unvetted_percents[random_below(&random, COUNT(unvetted_percents))],
            .segment = gpu_alloc((size_t)BUFFERS * SLOT_BYTES),
            .table = gpu_alloc(sizeof(struct mix_args)),
            .flag = gpu_flag()};
        OK(cuMemHostAlloc((void **)&actors[i].pinned, SLOT_BYTES, 0));
        OK(cuEventCreate(&actors[i].event, CU_EVENT_DISABLE_TIMING));
    }
    if (with_faults) {
        inject_fault(&random);
    }
    pthread_t running[MOST_THREADS];
    for (unsigned i = 0; i < threads; i++) {
        pthread_create(&running[i], NULL, actor_run, &actors[i]);
    }
    for (unsigned i = 0; i < threads; i++) {
        pthread_join(running[i], NULL);
    }
    OK(cuCtxSynchronize());
    /* Only simgpu can count frames. On a real GPU, the threads' checks of their bytes are the whole
     * test. */
    __typeof__(&simgpu_stats) count = dlsym(RTLD_DEFAULT, "simgpu_stats");
    if (count == NULL) {
        return true;
    }
    struct simgpu_stats stats = count();
    return stats.peak_device_frame_bytes > 0 && stats.peak_device_frame_bytes <= device_bytes &&
           stats.peak_host_frame_bytes <= host_bytes;
}

/* Returns whether MEMSHIM_VERIFY reported a failure. Every vetted kernel here really is bounded, so
 * verification must find nothing. */
static bool has_mismatch(void) {
    static char text[1 << 18];
    gpu_read_report(text, sizeof text);
    return strstr(text, "verification failed") != NULL;
}

struct schedule {
    uint64_t seed;
    bool with_faults;
};

static bool run(void *argument) {
    const struct schedule *schedule = argument;
    bool verifies = hash_mix(1, schedule->seed) % VERIFY_EVERY == 0;
    gpu_configure(verifies ? "MEMSHIM_VERIFY=on" : "");
    gpu_configure(schedule->seed % INTERPRET_EVERY != 0 ? "SIMGPU_DIGESTS=1" : "");
    if (schedule->seed % CLEAN_EVERY == 0) {
        clean_run(schedule->seed);
        return !has_mismatch();
    }
    bool passed = run_schedule(schedule->seed, schedule->with_faults);
    if (!passed) {
        fputs("the device or host limit was exceeded, or memshim managed no device memory\n",
              stderr);
    }
    return passed && !has_mismatch();
}

/* The counters that all the worker processes share. */
struct tally {
    uint64_t next_seed, passed;
};

static void work(struct tally *tally, uint64_t end, bool with_faults) {
    for (uint64_t seed = 0;
         (seed = __atomic_fetch_add(&tally->next_seed, 1, __ATOMIC_RELAXED)) < end;) {
        if (passes_in_child(run, &(struct schedule){seed, with_faults}, TIME_LIMIT_S)) {
            __atomic_add_fetch(&tally->passed, 1, __ATOMIC_RELAXED);
        } else {
            fprintf(stderr, "seed %ju failed; run it again with: property %ju 1%s\n",
                    (uintmax_t)seed, (uintmax_t)seed, with_faults ? " faults" : "");
        }
    }
}

int main(int count, char **arguments) {
    struct tally *tally =
        mmap(NULL, sizeof *tally, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    cpu_set_t cpus;
    if (count < 3 || tally == MAP_FAILED || sched_getaffinity(0, sizeof cpus, &cpus) != 0) {
        fputs("usage: property FIRST_SEED COUNT [faults]\n", stderr);
        return 2;
    }
    uint64_t first = tally->next_seed = strtoull(arguments[1], NULL, 10);
    uint64_t total = strtoull(arguments[2], NULL, 10);
    for (int worker = 0; worker < CPU_COUNT(&cpus); worker++) {
        if (fork() == 0) {
            work(tally, first + total, count > 3);
            return 0;
        }
    }
    while (wait(NULL) > 0) {
    }
    printf("%ju passed, %ju failed\n", (uintmax_t)tally->passed,
           (uintmax_t)(total - tally->passed));
    return tally->passed != total;
}
