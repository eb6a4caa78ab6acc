/* A small CUDA program that the process tests run under the shim. By default it fills 16 MiB, runs
 * one step, and exits with status 7. Its argument selects another way to end, or another task
 * instead (see main). */
#include "tests/process/programs/cublas.h"
#include "tests/support/gpu.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define BYTES (8 * MIB)
#define SHARED_BYTES (3 * MIB)

enum { OWN_STATUS = 7, NOBODY = 65534 };

static CUdeviceptr buffers[2];

static void step(void) {
    OK(gpu_add(MIX, buffers[0], BYTES / 64, 1, NULL));
    OK(gpu_add(MIX, buffers[1], BYTES / 64, 1, NULL));
    OK(cuStreamSynchronize(NULL));
}

static void exit_from_handler(int number) {
    (void)number;
    _exit(OWN_STATUS);
}

static int status_of(pid_t child) {
    int status = -1;
    waitpid(child, &status, 0);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 100;
}

static bool is_idle_child;

/* Turns LeakSanitizer off in the forked child. LeakSanitizer cannot check a child whose parent had
 * other threads, and would say so on stderr. */
__attribute__((visibility("default"))) int skips_leak_check(void) __asm__("__lsan_is_turned_off");

int skips_leak_check(void) {
    return is_idle_child;
}

static void fork_idle_child(void) {
    pid_t child = fork();
    if (child == 0) {
        is_idle_child = true;
        gpu_tensor_event(buffers[0], -512);
        exit(0);
    }
    if (status_of(child) != 0) {
        abort();
    }
}

static int import(int from_parent, bool as_another_user) {
    CUipcMemHandle handle;
    CUdeviceptr shared = 0;
    gpu_start("");
    if (read(from_parent, &handle, sizeof handle) != sizeof handle ||
        (as_another_user && seteuid(NOBODY) != 0)) {
        return 1;
    }
    if (cuIpcOpenMemHandle_v2(&shared, handle, CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS) !=
        CUDA_SUCCESS) {
        return OWN_STATUS;
    }
    bool saw_parent = gpu_holds(shared, SHARED_BYTES, 5);
    OK(gpu_add(MIX, shared, SHARED_BYTES, 1, NULL));
    OK(cuIpcCloseMemHandle(shared));
    return !saw_parent;
}

/* Shares a buffer with a child over IPC. The buffer starts in the middle of a page and is on the
 * host when it is exported. A later allocation then tries to evict it. */
static int share(bool with_another_user) {
    int channel[2];
    if (pipe(channel) != 0) {
        return 1;
    }
    pid_t child = fork();
    if (child == 0) {
        _exit(import(channel[0], with_another_user));
    }
    gpu_start("");
    gpu_alloc(512);
    CUdeviceptr shared = gpu_filled(SHARED_BYTES, 5);
    CUipcMemHandle handle;
    gpu_filled(BYTES, 0);
    OK(cuIpcGetMemHandle(&handle, shared));
    gpu_filled(BYTES, 0);
    int status = write(channel[1], &handle, sizeof handle) == sizeof handle ? status_of(child) : 1;
    return status != 0 ? status : !gpu_holds(shared, SHARED_BYTES, 6);
}

/* Returns 0 if NCCL's buffers stay on the device. The channel's IPC handle must be simgpu's own,
 * which shows that the driver allocated the channel and not the shim. The registered buffer must be
 * usable with no PCIe traffic, although later allocations filled the device. */
static int use_nccl(void) {
    gpu_start("");
    CUdeviceptr registered = gpu_filled(BYTES / 4, 0);
    gpu_filled(BYTES, 0);
    void *nccl = dlopen(build_path("tests/libnccl.so.2"), RTLD_NOW);
    CUdeviceptr (*allocate)(size_t) = dlsym(nccl, "allocate_channel");
    bool (*register_buffer)(CUdeviceptr) = dlsym(nccl, "register_buffer");
    if (!register_buffer(registered)) {
        return 1;
    }
    CUdeviceptr channel = allocate(BYTES / 2);
    CUipcMemHandle handle;
    gpu_filled(BYTES, 0);
    OK(cuIpcGetMemHandle(&handle, channel));
    struct simgpu_stats before = simgpu_stats();
    OK(gpu_add(MIX, registered, BYTES / 4, 1, NULL));
    OK(cuCtxSynchronize());
    struct simgpu_stats after = simgpu_stats();
    return strcmp(handle.reserved, "simgpu") != 0 ||
           after.bytes_to_device != before.bytes_to_device ||
           after.bytes_in_place != before.bytes_in_place;
}

static int multiply(bool is_inside_cublas) {
    gpu_start("");
    CUdeviceptr matrix = gpu_filled(2 * BYTES, 0);
    __typeof__(&multiply_by_lt) function =
        is_inside_cublas
            ? (__typeof__(function))dlsym(dlopen(build_path("tests/libcublas.so.13"), RTLD_NOW),
                                          "multiply_by_lt")
            : multiply_by_lt;
    return !function((void *)matrix);
}

static void signal_parent_soon(int number) {
    pid_t parent = getpid();
    if (fork() == 0) {
        usleep(number == SIGKILL ? 3000000 : 100000);
        kill(parent, number);
        _exit(0);
    }
}

int main(int count, char **arguments) {
    const char *what = count > 1 ? arguments[1] : "return";
    if (strncmp(what, "share", 5) == 0) {
        return share(strcmp(what, "share-with-nobody") == 0);
    }
    if (strcmp(what, "pthread_exit") == 0) {
        gpu_start("");
        gpu_filled(2 * BYTES, 0);
        OK(cuIpcGetMemHandle(&(CUipcMemHandle){{0}}, gpu_filled(BYTES / 4, 0)));
        pthread_exit(NULL);
    }
    if (strcmp(what, "nccl") == 0) {
        return use_nccl();
    }
    if (strncmp(what, "multiply", 8) == 0) {
        return multiply(strcmp(what, "multiply-in-cublas") == 0);
    }
    fork_idle_child();
    signal(SIGINT, SIG_DFL);
    if (strcmp(what, "handler") == 0) {
        signal(SIGTERM, exit_from_handler);
    }
    gpu_start("");
    buffers[0] = gpu_filled(BYTES, 0);
    simgpu_fail("cuMemCreate", 0, strcmp(what, "unpinnable") == 0 ? UINT32_MAX : 0,
                CUDA_ERROR_OUT_OF_MEMORY);
    buffers[1] = gpu_filled(BYTES, 0);
    step();
    fork_idle_child();
    if (chdir("/") != 0 || strcmp(what, "exit") == 0) {
        exit(OWN_STATUS);
    }
    if (strcmp(what, "_exit") == 0) {
        _exit(OWN_STATUS);
    }
    if (strcmp(what, "forever") == 0) {
        /* The child stands for a data loader's worker, and outlives the job. */
        if (fork() == 0) {
            _exit(getchar() == EOF);
        }
        for (;;) {
            step();
        }
    }
    if (strcmp(what, "return") != 0) {
        /* If the signal arrives while the thread is inside the shim, the trace stays as it was last
         * written. So some moves are traced and written first. */
        if (getenv("MEMSHIM_TRACE") != NULL) {
            int (*write_report)(const char *) = dlsym(RTLD_DEFAULT, "memshim_write_report");
            step();
            step();
            write_report("/dev/null");
        }
        signal_parent_soon(strcmp(what, "int") == 0    ? SIGINT
                           : strcmp(what, "kill") == 0 ? SIGKILL
                                                       : SIGTERM);
        for (;;) {
            step();
        }
    }
    return OWN_STATUS;
}
