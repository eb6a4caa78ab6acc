/* Allocating, freeing, pinning and giving memory back: the calls that may wait for frames. */
#ifndef MEMSHIM_CORE_PAGER_MEMORY_ALLOCATE_H
#define MEMSHIM_CORE_PAGER_MEMORY_ALLOCATE_H

#include "core/pager/track/lifetimes.h"

struct request {
    uint64_t size_bytes;
    const struct tracker *tracker; /* for a stream-ordered allocation; else NULL */
    bool is_sparse;                /* addresses only */
    bool patient;                  /* wait far past the deadline before answering STATUS_BLOCKED */
};

enum status allocate_memory(struct pager *pager, struct space *space, struct request request,
                            struct allocation **allocation);
/* Gives memory to a range of a sparse allocation, or takes it back. */
enum status allocate_back(struct pager *pager, struct allocation *allocation, uint64_t start,
                          uint64_t end);
void allocate_unback(struct pager *pager, uint64_t start, uint64_t end);
/* With a tracker it is a stream-ordered free. Without, the caller has waited for the device. */
void allocate_free(struct pager *pager, struct allocation *allocation, struct thread_state *thread,
                   const struct tracker *tracker);

/* Waits until the range, which has been pinned, is on the device. */
bool allocate_bring_home(struct pager *pager, struct space *space, uint64_t start, uint64_t end);
/* Rule 5: brings the allocation to the device for good. */
enum status allocate_pin(struct pager *pager, struct allocation *allocation);
/* Waits until the space is within its device budget, which the caller may have lowered. */
bool allocate_shed(struct pager *pager, struct space *space);
/* Gives the system what is no longer needed. If `brings_home`, and everything fits on the device
 * again, it first fetches what is on the host. */
void allocate_tidy(struct pager *pager, struct space *space, bool brings_home);

#endif
