/* The grace period of freed tensors (safety rule 7 in docs/architecture.md), and the record that
 * the pager keeps for each of the program's threads.
 *
 * Real code takes a tensor's pointer, frees the tensor, and only then launches a kernel with that
 * pointer. So a freed tensor is kept as a *deferred free*, whose bytes stay live, until the freeing
 * thread has launched GRACE_LAUNCHES more kernels. A stream-ordered free of a whole allocation is
 * deferred in the same way. */
#ifndef MEMSHIM_CORE_PAGER_LIVENESS_LIFETIMES_H
#define MEMSHIM_CORE_PAGER_LIVENESS_LIFETIMES_H

#include "core/pager/liveness/claims.h"

enum { GRACE_LAUNCHES = 4, MOST_DEFERRED_FREES = 2048 };

struct deferred_free {
    uint64_t start, end;  /* equal once the grace period has ended */
    uint64_t last_launch; /* the grace period ends when the thread's `launches` reaches this */
    bool is_unallocated;  /* a stream-ordered free of the allocation, and not a tensor event */
};

/* One of the program's threads. */
struct thread_state {
    struct thread_state *prev, *next;
    uint64_t launches;    /* how many of the thread's kernels have counted toward grace periods */
    struct claims claims; /* the claims of the thread's latest launch */
    uint32_t oldest, deferred_count; /* the ring buffer in `deferred_frees` */
    struct deferred_free deferred_frees[MOST_DEFERRED_FREES];
};

/* Starts the grace period of a freed range. If the thread's ring is full, the oldest deferred free
 * is removed. A tensor's bytes then stay live as if they had not been freed, whereas a
 * stream-ordered free loses the rest of its grace period. */
void lifetimes_defer_free(struct pager *pager, struct thread_state *thread, uint64_t start,
                          uint64_t end, bool is_unallocated);

/* Returns one of the thread's deferred frees. Index 0 is the oldest. */
static inline struct deferred_free *deferred_at(struct thread_state *thread, uint32_t index) {
    return &thread->deferred_frees[(thread->oldest + index) % MOST_DEFERRED_FREES];
}

/* Counts one kernel launch by the thread, and ends the grace periods that have run out. */
void lifetimes_launched(struct pager *pager, struct thread_state *thread);
/* Call this when the thread exits. The thread will launch nothing more, so its grace periods could
 * never end. Its freed tensors stay live as if they had not been freed, and its stream-ordered
 * frees lose the rest of their grace period. */
void lifetimes_end_thread(struct pager *pager, struct thread_state *thread);
/* Call this after a thread has waited for the GPU. If unbounded work is still running, it makes
 * every new tensor live. */
void lifetimes_waited(struct pager *pager);
/* Ends the grace period of the deferred frees that lie wholly within the range. */
void lifetimes_forget(struct pager *pager, uint64_t start, uint64_t end);
/* Like lifetimes_forget, but looks only at each thread's newest deferred frees, which is much
 * cheaper. */
void lifetimes_forget_recent(struct pager *pager, uint64_t start, uint64_t end);
/* Ends the grace period of all stream-ordered frees. Call it when their memory is needed, or would
 * have been released by the driver. */
void lifetimes_forget_unallocated(struct pager *pager);
/* Widens the range from `*start` to `*end` to cover every deferred free that holds the address.
 * Returns false if no deferred free holds it. */
bool lifetimes_find_deferred_frees(const struct pager *pager, uint64_t address, uint64_t *start,
                                   uint64_t *end);

#endif
