/* Allocating, freeing, pinning and giving memory back: the calls that may wait for frames. */
#ifndef MEMSHIM_CORE_WORK_ALLOCATE_H
#define MEMSHIM_CORE_WORK_ALLOCATE_H

#include "core/work/lifetimes.h"

struct request {
    uint64_t size_bytes;
    const struct lane *lane; /* for a stream-ordered allocation; else NULL */
    bool is_sparse;          /* addresses only */
    bool patient;            /* wait far past the deadline before answering STATUS_BLOCKED */
};

enum status allocate_memory(struct manager *manager, struct cache *cache, struct request request,
                            struct allocation **allocation);
/* Gives memory to a range of a sparse allocation, or takes it back. */
enum status allocate_back(struct manager *manager, struct allocation *allocation, uint64_t start,
                          uint64_t end);
void allocate_unback(struct manager *manager, uint64_t start, uint64_t end);
/* With a lane it is a stream-ordered free. Without, the caller has waited for the device. */
void allocate_free(struct manager *manager, struct allocation *allocation, struct actor *actor,
                   const struct lane *lane);

/* Waits until the range, which has been pinned, is on the device. */
bool allocate_bring_home(struct manager *manager, struct cache *cache, uint64_t start,
                         uint64_t end);
/* Rule 5: brings the allocation to the device for good. */
enum status allocate_pin(struct manager *manager, struct allocation *allocation);
/* Waits until the cache is within its device budget, which the caller may have lowered. */
bool allocate_shed(struct manager *manager, struct cache *cache);
/* Gives the system what is no longer needed. If `brings_home`, and everything fits on the device
 * again, it first fetches what is on the host. */
void allocate_tidy(struct manager *manager, struct cache *cache, bool brings_home);

#endif
