/* The kernel behind NCCL's collectives, sends and receives, and how the ranks' clocks are kept
 * together.
 *
 * Each process has its own virtual clock. A kernel notes the time at which its stream reached it,
 * and passes that along with its messages. It transfers from the latest of those times, and a
 * collective ends on every rank when it has on the slowest. So its end does not depend on which
 * process ran first.
 *
 * A rank that polls an unfinished kernel at time t must not be told "not yet" merely because a
 * peer's process is slower in real time. So the poll waits until the peers have got to t, or stand
 * still. */
#ifndef SIMGPU_EXCHANGE_H
#define SIMGPU_EXCHANGE_H

#include "simgpu_ranks.h"
#include "work/queue.h"

CUresult exchange_create_op(struct op **created, const struct simgpu_exchange *exchange);

/* Called on entry to the driver. Runs the streams with such kernels up to the clock, as peers need.
 */
void exchange_tick(void);
bool exchange_any_queued(void);
/* Whether a running kernel waits for a peer that has not yet got to this process's time. */
bool exchange_awaits_lagging_peer(void);
void exchange_wait_for(const struct simgpu_meeting *meeting);

#endif
