#include "shim/frameworks/kernels/prover.h"

#include "core/kernels/disassembler.h"
#include "shim/cuda/probe/child.h"
#include "shim/process/hidden_child.h"
#include "shim/process/host.h"
#include "shim/process/process.h"

#include <fcntl.h>
#include <link.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum { POLL_MS = 50 };

static const struct proof none[PROVER_MOST_KERNELS];
static struct prover prover;
static char *library_path; /* "LD_LIBRARY_PATH=...", which is the prover's whole environment */

static bool read_version(void) {
    struct stat status = {0};
    int fd = open(prover.path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    void *bytes = fd >= 0 && fstat(fd, &status) == 0
                      ? mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0)
                      : MAP_FAILED;
    if (bytes != MAP_FAILED) {
        prover.version = XXH3_64bits(bytes, (size_t)status.st_size);
        munmap(bytes, (size_t)status.st_size);
    }
    if (fd >= 0) {
        close(fd);
    }
    return bytes != MAP_FAILED;
}

/* The prover is beside memshim's library in a build folder, and in the subfolder memshim/ once
 * installed. */
static bool find_executable(void) {
    static const char *const places[] = {"prover", "memshim/prover"};
    static struct child_setup files;
    child_find_files(&files);
    int length = (int)(basename(files.library) - files.library);
    for (size_t i = 0; i < COUNT(places) && length > 0; i++) {
        if (snprintf(prover.path, PATH_MAX, "%.*s%s", length, files.library, places[i]) <
                PATH_MAX &&
            read_version()) {
            return true;
        }
    }
    return false;
}

static int look_beside(struct dl_phdr_info *library, size_t size, void *path) {
    (void)size;
    return disassembler_is_beside(library->dlpi_name, path);
}

static int architecture_of_all(void) {
    int count = 0;
    int common = 0;
    REAL(cuDeviceGetCount)(&count);
    for (CUdevice device = 0; device < count; device++) {
        int architecture = driver_architecture(device);
        common = device == 0 || architecture == common ? architecture : 0;
    }
    return common;
}

static void find(void) {
    host_cache_path("proofs", prover.cache);
    if (asprintf(&library_path, "LD_LIBRARY_PATH=%s", getenv("LD_LIBRARY_PATH") ?: "") < 0) {
        library_path = NULL;
    }
    prover.architecture = architecture_of_all();
    dl_iterate_phdr(look_beside, prover.disassembler);
    prover.obstacle = !find_executable()                        ? NO_PROVER_REASON
                      : !disassembler_find(prover.disassembler) ? NO_DISASSEMBLER_REASON
                                                                : NULL;
}

const struct prover *prover_find(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find);
    return &prover;
}

/* Creates a memfd with the given contents. Returns a descriptor numbered above those that the
 * prover is given, or -1. The size is checked against RLIMIT_FSIZE first, because writing past that
 * limit would raise SIGXFSZ. */
static int make_memory_file(struct bytes contents) {
    struct rlimit limit = {0};
    getrlimit(RLIMIT_FSIZE, &limit);
    int low = contents.size <= limit.rlim_cur ? memfd_create("memshim", MFD_CLOEXEC) : -1;
    int fd = low >= 0 ? fcntl(low, F_DUPFD_CLOEXEC, PROOFS_DESCRIPTOR + 1) : -1;
    if (low >= 0) {
        close(low);
    }
    if (fd >= 0 && pwrite(fd, contents.start, contents.size, 0) != (ssize_t)contents.size) {
        close(fd);
        return -1;
    }
    return fd;
}

/* The prover runs in a session of its own, so that signals from the job's terminal do not reach
 * it. */
static struct hidden_child *spawn(const struct prover_job *job, int input, int output) {
    char architecture[16];
    snprintf(architecture, sizeof architecture, "%d", prover.architecture);
    char *arguments[4 + 2 * PROVER_MOST_KERNELS + 1] = {prover.path, prover.disassembler,
                                                        architecture, prover.cache};
    for (size_t i = 0; i < job->count; i++) {
        arguments[4 + 2 * i] = (char *)job->kernels[i].key;
        arguments[5 + 2 * i] = (char *)job->kernels[i].name;
    }
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output, PROOFS_DESCRIPTOR);
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++) {
        posix_spawn_file_actions_addopen(&actions, fd, "/dev/null", O_RDWR, 0);
    }
    sigset_t none;
    sigset_t all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes,
                             POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
    struct hidden_child *child = hidden_child_spawn(prover.path, &actions, &attributes, arguments,
                                                    (char *[]){library_path, NULL});
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return child;
}

/* Waits for the prover to end, and returns true. Gives up and returns false if the program's own
 * threads have all ended, so that this thread does not keep the process alive. */
static bool wait_for(struct hidden_child *child) {
    while (!hidden_child_has_ended(child)) {
        if (threads_are_all_ours()) {
            return false;
        }
        poll(NULL, 0, POLL_MS);
    }
    hidden_child_reap(child, UINT32_MAX);
    return true;
}

/* The results come back through a mapping, so that no descriptor stays open in the program. */
struct prover_run prover_start(const struct prover_job *job) {
    struct prover_run run = {.results = MAP_FAILED};
    int input = make_memory_file(job->image);
    int output = make_memory_file((struct bytes){(const char *)none, sizeof none});
    if (input >= 0 && output >= 0) {
        run.results = mmap(NULL, sizeof none, PROT_READ, MAP_SHARED, output, 0);
    }
    run.child = run.results != MAP_FAILED ? spawn(job, input, output) : NULL;
    close(input);
    close(output);
    return run;
}

void prover_finish(struct prover_run run, struct proof results[PROVER_MOST_KERNELS]) {
    memset(results, 0, sizeof none);
    if (run.child != NULL && wait_for(run.child)) {
        memcpy(results, run.results, sizeof none);
    }
    if (run.results != MAP_FAILED) {
        munmap(run.results, sizeof none);
    }
}
