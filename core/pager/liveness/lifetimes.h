/* Tensor events, and rule 7's grace for freed tensors.
 *
 * Real code takes a pointer, frees the tensor, and then launches. So a freed tensor lingers
 * as a *deferred free*, whose bytes are live, until its thread has launched four more kernels. */
#ifndef MEMSHIM_CORE_PAGER_LIVENESS_LIFETIMES_H
#define MEMSHIM_CORE_PAGER_LIVENESS_LIFETIMES_H

#include "core/pager/liveness/claims.h"

enum { GRACE_LAUNCHES = 4, MOST_DEFERRED_FREES = 2048 };

struct deferred_free {
    uint64_t start, end; /* equal once it is gone */
    uint64_t last_launch;
    bool is_unallocated; /* the driver was told of this free, and not only the framework */
};

/* One of the program's threads. */
struct thread_state {
    struct thread_state *prev, *next;
    uint64_t launches;
    struct claims claims; /* of its latest launch */
    uint32_t oldest, deferred_count;
    struct deferred_free deferred_frees[MOST_DEFERRED_FREES];
};

void lifetimes_defer_free(struct pager *pager, struct thread_state *thread, uint64_t start,
                          uint64_t end, bool is_unallocated);

static inline struct deferred_free *deferred_at(struct thread_state *thread, uint32_t index) {
    return &thread->deferred_frees[(thread->oldest + index) % MOST_DEFERRED_FREES];
}

void lifetimes_launched(struct pager *pager, struct thread_state *thread);
/* The thread will launch nothing more, so its deferred frees can never end. Their bytes stay live.
 */
void lifetimes_end_thread(struct pager *pager, struct thread_state *thread);
void lifetimes_waited(struct pager *pager);
/* Ends the grace of the deferred frees that lie wholly within the range. */
void lifetimes_forget(struct pager *pager, uint64_t start, uint64_t end);
/* Does the same, but looks only at each thread's newest deferred frees, which is much cheaper. */
void lifetimes_forget_recent(struct pager *pager, uint64_t start, uint64_t end);
/* Ends that of the stream-ordered frees, for when their memory is asked for. */
void lifetimes_forget_unallocated(struct pager *pager);
/* Widens the range to every deferred free at the address. False if there is none. */
bool lifetimes_find_deferred_frees(const struct pager *pager, uint64_t address, uint64_t *start,
                                   uint64_t *end);

#endif
