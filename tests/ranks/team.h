/* The harness for tests of jobs with several ranks. A "team" is the ranks of one job. Each rank is
 * a child process with a simulated GPU of its own. It runs under the shim, and uses simgpu's
 * stand-in for NCCL. */
#ifndef MEMSHIM_TESTS_RANKS_TEAM_H
#define MEMSHIM_TESTS_RANKS_TEAM_H

#include "shim/frameworks/nccl/api.h"
#include "tests/scenarios/scenario.h"

enum { MOST_RANKS = 4, COMMUNICATORS = 2, COMMUNICATOR_MIB = 16 };
enum { NCCL_UINT32 = 3, NCCL_SUM = 0 };

/* Aborts the rank if the condition is false. Ranks cannot use Criterion's assertions, because a
 * child process cannot report to Criterion. */
#define CHECK(condition) \
    gpu_expect(!(condition), CUDA_SUCCESS, "!(" #condition ")", __FILE__, __LINE__)

/* This function is declared here because the shim does not hook it, so nccl/api.h lacks it. */
int ncclGetUniqueId(struct nccl_id *id);

/* This process's rank, and the number of ranks in the team. */
extern int rank, ranks;

/* Starts `count` ranks, each of which calls gpu_start(variables) and then `body`, and waits for
 * them. A rank is a new process, so it does not see the values of the test's static variables.
 * Returns a mask with a bit set for each rank that failed, hung or was killed, so 0 means success.
 * If a rank fails other than by SIGKILL, the other ranks are killed and their stderr is shown. */
unsigned team_run(int count, const char *variables, void (*body)(void));

/* Joins the team's communicator with this number, which must be below COMMUNICATORS, and returns
 * it. NCCL_COMM_BLOCKING=0 makes the communicator non-blocking. */
void *team_join(int number);
/* Takes the result of an NCCL call on `comm`, and returns the call's final result. If the call is
 * still in progress, this first waits until its kernels have been launched. */
int team_launched(void *comm, int result);

/* These two functions order the ranks outside CUDA, as a socket might. team_reach announces that
 * this rank has reached a numbered point. team_await waits until rank `other` has reached that
 * point or a later one, or has ended. */
void team_reach(unsigned point);
void team_await(int other, unsigned point);

/* Returns whether this rank's report of the run so far contains `text`. */
bool team_report_has(const char *text);

#endif
