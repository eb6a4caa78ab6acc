/* The exchange kernel, which carries out NCCL's collectives, sends and receives (see
 * simgpu_ranks.h), and keeps the ranks' virtual clocks consistent.
 *
 * Each rank is normally a separate process with its own virtual clock. The kernel notes the time at
 * which its stream reached it, and sends that time with its messages. The transfer starts at the
 * latest of the ranks' times, and a collective ends on every rank when it ends on the slowest. The
 * end time therefore does not depend on which process the system ran first.
 *
 * A rank that polls an unfinished kernel at virtual time t must not get "not ready" merely because
 * a peer's process is slower in real time. The poll therefore waits until each peer's clock has
 * reached t or has stopped advancing. */
#ifndef SIMGPU_EXCHANGE_H
#define SIMGPU_EXCHANGE_H

#include "simgpu_ranks.h"
#include "work/queue.h"

/* Creates the op for one launch of the exchange kernel. The op keeps a copy of the messages. */
CUresult exchange_create_op(struct op **created, const struct simgpu_exchange *exchange);

/* Called on entry to the driver. Runs each stream that has an exchange kernel up to the host's
 * current time, because peers may be waiting for the kernel, and then publishes that time to
 * them. */
void exchange_tick(void);
/* Returns whether any stream has an unfinished exchange kernel. */
bool exchange_any_queued(void);
/* Returns whether a running exchange kernel is waiting for a peer whose clock is behind this
 * process's clock and still advancing. */
bool exchange_awaits_lagging_peer(void);
/* Blocks until every queued exchange kernel of the meeting has finished. */
void exchange_wait_for(const struct simgpu_meeting *meeting);

#endif
