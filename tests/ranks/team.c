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

static struct {
    struct nccl_id ids[COMMUNICATORS];
    unsigned points[MOST_RANKS];
} * shared;

__attribute__((noreturn)) static void run_rank(const char *variables, void (*body)(void)) {
    char own[160];
    snprintf(
        own, sizeof own,
        "RANK=%d WORLD_SIZE=%d LOCAL_WORLD_SIZE=%d MASTER_PORT=%d SIMGPU_PEERS=0 SIMGPU_DIGESTS=1",
        rank, ranks, ranks, getppid());
    gpu_configure(own);
    alarm(TIME_LIMIT_S);
    gpu_start(variables);
    body();
    _exit(0);
}

unsigned team_run(int count, const char *variables, void (*body)(void)) {
    shared = mmap(NULL, sizeof *shared, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(shared != MAP_FAILED);
    for (int number = 0; number < COMMUNICATORS; number++) {
        CHECK(ncclGetUniqueId(&shared->ids[number]) == ncclSuccess);
    }
    pid_t children[MOST_RANKS] = {0};
    ranks = count;
    FILE *said = tmpfile();
    CHECK(said != NULL);
    fflush(NULL);
    for (rank = 0; rank < count; rank++) {
        children[rank] = fork();
        CHECK(children[rank] >= 0);
        if (children[rank] == 0) {
            dup2(fileno(said), STDERR_FILENO);
            run_rank(variables, body);
        }
    }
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
