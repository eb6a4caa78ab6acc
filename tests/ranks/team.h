/* A *team* is the ranks of one job. Each is a child process with a simulated card of its own, under
 * the shim and over simgpu's stand-in for NCCL. */
#ifndef MEMSHIM_TESTS_RANKS_TEAM_H
#define MEMSHIM_TESTS_RANKS_TEAM_H

#include "shim/frameworks/nccl/api.h"
#include "tests/scenarios/scenario.h"

enum { MOST_RANKS = 4, COMMUNICATORS = 2, COMMUNICATOR_MIB = 16 };
enum { NCCL_UINT32 = 3, NCCL_SUM = 0 };

/* Criterion's assertions do not reach it from a child. */
#define CHECK(condition) \
    gpu_expect(!(condition), CUDA_SUCCESS, "!(" #condition ")", __FILE__, __LINE__)

/* The shim does not hook this function. */
int ncclGetUniqueId(struct nccl_id *id);

extern int rank, ranks;

/* Runs `body` in each rank, after gpu_start with the variables. A rank is a new process, which sees
 * none of the test's own variables. Returns a bit for each rank that did not return from it,
 * whether it failed, hung or was killed. */
unsigned team_run(int count, const char *variables, void (*body)(void));

/* Joins the team's communicator of that number. NCCL_COMM_BLOCKING=0 makes it non-blocking. */
void *team_join(int number);
/* Takes the result of a call, waits until its kernels have been launched, and returns its final
 * result. */
int team_launched(void *comm, int result);

/* Ranks tell each other how far they have got outside CUDA, as they might through a socket. A rank
 * that has ended counts as having got everywhere. */
void team_reach(unsigned point);
void team_await(int other, unsigned point);

/* Whether this rank's report so far has the text. */
bool team_report_has(const char *text);

#endif
