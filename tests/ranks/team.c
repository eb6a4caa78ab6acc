#include "tests/ranks/team.h"

#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { TIME_LIMIT_S = 120, POLL_US = 200 };

int rank, ranks;

/* The first argument of a process that is to run as a rank. */
#define RANK_FLAG "--as-rank"

/* What the test and all its ranks have mapped. */
static struct {
    struct nccl_id ids[COMMUNICATORS];
    unsigned points[MOST_RANKS];
    int count;
    char variables[1024];
    uintptr_t body_offset; /* from team_run, since each process is loaded at another address */
} * shared;

static void map_shared(int fd) {
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    CHECK(shared != MAP_FAILED);
}

/* A rank runs this program afresh, because ThreadSanitizer cannot check a process that was only
 * forked from one with several threads. The rank never reaches Criterion's main function. */
__attribute__((constructor)) static void run_if_rank(int argc, char **argv) {
    if (argc != 4 || strcmp(argv[1], RANK_FLAG) != 0) {
        return;
    }
    rank = (int)strtol(argv[2], NULL, 10);
    map_shared((int)strtol(argv[3], NULL, 10));
    ranks = shared->count;
    char own[160];
    snprintf(
        own, sizeof own,
        "RANK=%d WORLD_SIZE=%d LOCAL_WORLD_SIZE=%d MASTER_PORT=%d SIMGPU_PEERS=0 SIMGPU_DIGESTS=1",
        rank, ranks, ranks, getppid());
    gpu_configure(own);
    alarm(TIME_LIMIT_S);
    gpu_start(shared->variables);
    ((void (*)(void))((uintptr_t)team_run + shared->body_offset))();
    _exit(0);
}

static pid_t start_rank(int number, int shared_fd, FILE *said) {
    char arguments[2][16];
    snprintf(arguments[0], sizeof arguments[0], "%d", number);
    snprintf(arguments[1], sizeof arguments[1], "%d", shared_fd);
    pid_t child = fork();
    CHECK(child >= 0);
    if (child == 0) {
        dup2(fileno(said), STDERR_FILENO);
        execl("/proc/self/exe", "ranks", RANK_FLAG, arguments[0], arguments[1], NULL);
        _exit(1);
    }
    return child;
}

unsigned team_run(int count, const char *variables, void (*body)(void)) {
    int shared_fd = memfd_create("team", 0);
    CHECK(shared_fd >= 0 && ftruncate(shared_fd, sizeof *shared) == 0);
    map_shared(shared_fd);
    CHECK(strlen(variables) < sizeof shared->variables);
    memcpy(shared->variables, variables, strlen(variables) + 1);
    shared->count = count;
    shared->body_offset = (uintptr_t)body - (uintptr_t)team_run;
    for (int number = 0; number < COMMUNICATORS; number++) {
        CHECK(ncclGetUniqueId(&shared->ids[number]) == ncclSuccess);
    }
    pid_t children[MOST_RANKS] = {0};
    FILE *said = tmpfile();
    CHECK(said != NULL);
    for (int i = 0; i < count; i++) {
        children[i] = start_rank(i, shared_fd, said);
    }
    close(shared_fd);
    unsigned failed = 0;
    bool is_surprise = false;
    int status = 0;
    for (pid_t ended = 0; (ended = wait(&status)) > 0;) {
        is_surprise |= status != 0 && WTERMSIG(status) != SIGKILL;
        for (int i = 0; i < count; i++) {
            if (children[i] == ended) {
                children[i] = 0;
                __atomic_store_n(&shared->points[i], UINT_MAX, __ATOMIC_RELEASE);
                failed |= (unsigned)(status != 0) << i;
            } else if (is_surprise && children[i] != 0) {
                kill(children[i], SIGKILL); /* this rank might be waiting for the failed rank */
            }
        }
    }
    close_saying(said, is_surprise);
    munmap(shared, sizeof *shared);
    return failed;
}

int team_launched(void *comm, int result) {
    while (result == ncclInProgress) {
        CHECK(ncclCommGetAsyncError(comm, &result) == ncclSuccess);
        usleep(POLL_US);
    }
    return result;
}

void *team_join(int number) {
    void *comm = NULL;
    int result = ncclCommInitRank(&comm, ranks, shared->ids[number], rank);
    CHECK(team_launched(comm, result) == ncclSuccess);
    return comm;
}

void team_reach(unsigned point) {
    __atomic_store_n(&shared->points[rank], point, __ATOMIC_RELEASE);
}

void team_await(int other, unsigned point) {
    while (__atomic_load_n(&shared->points[other], __ATOMIC_ACQUIRE) < point) {
        usleep(POLL_US);
    }
}

bool team_report_has(const char *text) {
    static char report[1 << 18];
    gpu_read_report(report, sizeof report);
    return strstr(report, text) != NULL;
}
