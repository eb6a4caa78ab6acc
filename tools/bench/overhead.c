/* Measures memshim's CPU and memory overhead, using the driver in null_driver/, which does nothing.
 *
 * The job sweeps over its buffers forward and then backward. Each launch has 3.5 KB of parameters,
 * which point to three buffers. In the cases "under pressure", only two thirds of the buffers fit
 * on the device. Each case runs in its own process. */
#include "tests/support/gpu.h"

#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define BUFFER_BYTES (2 * MIB)

enum {
    LAUNCHES = 1200000, /* chosen so that a round is a whole number of sweeps */
    ROUNDS = 10,
    KERNELS = 7
};

struct result {
    double launch_ns, tensor_ns, allocation_ns;
    double early_mib, late_mib;
    uint64_t heap_calls;
    bool made_system_call;
};

static CUdeviceptr buffers[30000];
static size_t buffer_count, step_launches;
static uint64_t heap_calls;

/* NOLINTBEGIN(bugprone-reserved-identifier): glibc's allocator, for the counting wrappers below */
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *memory, size_t size);
/* NOLINTEND(bugprone-reserved-identifier) */

#pragma GCC visibility push(default)
void *malloc(size_t size) {
    heap_calls++;
    return __libc_malloc(size);
}

void *calloc(size_t count, size_t size) {
    heap_calls++;
    return __libc_calloc(count, size);
}

void *realloc(void *memory, size_t size) {
    heap_calls++;
    return __libc_realloc(memory, size);
}
#pragma GCC visibility pop

static CUdeviceptr allocate(size_t size_bytes) {
    CUdeviceptr address = 0;
    OK(cuMemAlloc_v2(&address, size_bytes));
    return address;
}

static double now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static double resident_mib(void) {
    char text[128] = "";
    FILE *file = fopen("/proc/self/statm", "r");
    if (file == NULL || fgets(text, sizeof text, file) == NULL) {
        abort();
    }
    fclose(file);
    char *rest = NULL;
    strtod(text, &rest);
    return strtod(rest, NULL) * (double)sysconf(_SC_PAGESIZE) / MIB;
}

static void sweep(__typeof__(&cuLaunchKernel) launch, size_t launches) {
    static struct wide_args wide;
    static size_t position;
    static char kernels[KERNELS][16];
    for (size_t i = 0; i < launches; i++, position = (position + 1) % step_launches) {
        size_t stop = position * 2 * buffer_count / step_launches;
        size_t at = stop < buffer_count ? stop : 2 * buffer_count - 1 - stop;
        for (size_t j = 0; j < 3; j++) {
            wide.words[j * 200] = buffers[MIN(at + j, buffer_count - 1)];
        }
        /* The null driver gives every kernel the same name, so a memset marks the start of each
         * step for memshim to find. */
        if (position == 0 && launch == cuLaunchKernel) {
            OK(cuMemsetD32Async(buffers[0], 0, 1, NULL));
        }
        OK(launch((CUfunction)kernels[at % KERNELS], 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&wide},
                  NULL));
    }
}

/* Returns the time of one launch in the fastest round, which other processes disturbed least. */
static double time_launches(__typeof__(&cuLaunchKernel) launch) {
    double best_ns = 1e18;
    for (int round = 0; round < ROUNDS; round++) {
        size_t launches = MAX(LAUNCHES / ROUNDS, step_launches);
        double start_ns = now_ns();
        sweep(launch, launches);
        double each_ns = (now_ns() - start_ns) / (double)launches;
        best_ns = MIN(best_ns, each_ns);
    }
    return best_ns;
}

/* Runs a sweep in a child process that seccomp kills at any system call other than exit_group. */
static bool sweep_makes_system_call(void) {
    struct sock_filter only_exit[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
    };
    /* A raw clone skips the fork handlers, with which memshim would turn itself off in the
     * child. */
    pid_t child = (pid_t)syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0);
    if (child == 0) {
        if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
            prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
                  &(struct sock_fprog){COUNT(only_exit), only_exit}) != 0) {
            perror("overhead: seccomp");
            syscall(SYS_exit_group, 1);
        }
        sweep(cuLaunchKernel, LAUNCHES / ROUNDS);
        syscall(SYS_exit_group, 0);
    }
    int status = -1;
    waitpid(child, &status, 0);
    return status != 0;
}

static void time_allocations(struct result *result) {
    enum { TIMES = 100000 };
    CUdeviceptr segment = allocate(BUFFER_BYTES);
    double start_ns = now_ns();
    for (size_t i = 0; i < TIMES; i++) {
        gpu_tensor_event(segment + i % 64 * 4096, 4096);
        gpu_tensor_event(segment + i % 64 * 4096, -4096);
    }
    result->tensor_ns = (now_ns() - start_ns) / TIMES / 2;
    allocate(4096);
    start_ns = now_ns();
    for (size_t i = 0; i < TIMES; i++) {
        OK(cuMemFree_v2(allocate(4096)));
    }
    result->allocation_ns = (now_ns() - start_ns) / TIMES / 2;
}

static void measure(struct result *result, bool pressure) {
    double base_mib = resident_mib();
    char variables[256];
    snprintf(variables, sizeof variables,
             "MEMSHIM_PAGE_SIZE=2MiB MEMSHIM_HOST_LIMIT=64GiB MEMSHIM_DEVICE_LIMIT=%ju",
             (uintmax_t)(buffer_count * BUFFER_BYTES * (pressure ? 2 : 6) / 3));
    gpu_configure(variables);
    OK(cuInit(0));
    for (size_t i = 0; i < buffer_count; i++) {
        buffers[i] = allocate(BUFFER_BYTES);
    }
    if (buffers[0] == buffers[1]) {
        fputs("overhead: memshim is only observing, so paging cannot be measured\n", stderr);
        _exit(1);
    }
    sweep(cuLaunchKernel, MAX(5 * step_launches, LAUNCHES));
    result->early_mib = resident_mib() - base_mib;
    uint64_t heap_calls_before = heap_calls;
    result->launch_ns = time_launches(cuLaunchKernel);
    result->heap_calls = heap_calls - heap_calls_before;
    result->late_mib = resident_mib() - base_mib;
    result->launch_ns -=
        time_launches(dlvsym(dlopen("libcuda.so.1", RTLD_NOW), "cuLaunchKernel", "libcuda.so.1"));
    result->made_system_call = sweep_makes_system_call();
    time_allocations(result);
}

int main(void) {
    struct result *result =
        mmap(NULL, sizeof *result, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    puts("| Job | Allocations and pages | Launches a step | Launch, ns | Heap calls | System calls "
         "| Tensor event, "
         "ns | Allocate or free, ns | "
         "Memory before and after, MiB |\n|---|---|---|---|---|---|---|---|---|");
    static const struct {
        bool has_pressure;
        size_t buffer_count, step_launches;
    } jobs[] = {{false, 3000, 6000},  {false, 30000, 60000}, {true, 3000, 6000},
                {true, 30000, 60000}, {true, 3000, 500000},  {true, 30000, 500000}};
    for (size_t i = 0; i < COUNT(jobs); i++) {
        buffer_count = jobs[i].buffer_count;
        step_launches = jobs[i].step_launches;
        fflush(stdout);
        if (fork() == 0) {
            measure(result, jobs[i].has_pressure);
            _exit(0);
        }
        int status = -1;
        if (wait(&status) < 0 || status != 0) {
            return 1;
        }
        printf("| %s | %zu | %zu | %.0f | %ju | %s | %.0f | %.0f | %.1f, %.1f |\n",
               jobs[i].has_pressure ? "under pressure" : "fits", buffer_count, step_launches,
               result->launch_ns, (uintmax_t)result->heap_calls,
               result->made_system_call ? "some" : "none", result->tensor_ns, result->allocation_ns,
               result->early_mib, result->late_mib);
    }
    return 0;
}
