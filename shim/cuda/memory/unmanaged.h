/* Accounting for unmanaged memory: allocations that are passed through to the driver instead of
 * being served by the pager. Such memory is counted in the report and charged to its device's
 * limit, but is never moved. This module also releases memshim's own memory when one of the
 * program's driver calls runs out.
 *
 * Every function except unmanaged_give_back and unmanaged_yield_host needs the lock. */
#ifndef MEMSHIM_SHIM_CUDA_MEMORY_UNMANAGED_H
#define MEMSHIM_SHIM_CUDA_MEMORY_UNMANAGED_H

#include "shim/cuda/context/contexts.h"

/* Starts counting an allocation. `key` is its address, or a number that cannot be an address. With
 * NO_DEVICE the memory is charged to no device's limit, as for cuMemAllocManaged. `context` is the
 * context whose destruction frees the memory, or NULL. If much memory is unmanaged, the user is
 * warned, and `reason` follows "because" in the warning. */
void unmanaged_add(uint64_t key, uint64_t size_bytes, int device, const struct context *context,
                   const char *reason);
/* Stops counting an allocation. An unknown key is ignored. */
void unmanaged_remove(uint64_t key);
/* Stops counting the allocations of a context that has been destroyed. */
void unmanaged_forget_context(const struct context *context);
/* Records that the allocation belongs to an allocation node of `graph`. */
void unmanaged_set_graph(uint64_t key, CUgraph graph);
/* Call this when an executable graph is made or updated from `graph` (`can_run`), or when `graph`
 * is destroyed. If the graph is destroyed before it could ever run, the memory of its allocation
 * nodes stops being counted. */
void unmanaged_leave_graph(CUgraph graph, bool can_run);

/* Call this when a driver call has run out of device memory. It releases up to 2^attempt of the
 * pager's frames on the current context's device, evicting pages if necessary, and returns whether
 * it released any. Call it with 0, 1, 2 and so on, while it returns true and the driver call keeps
 * failing. It takes the lock itself. */
bool unmanaged_give_back(unsigned attempt);

/* Makes a driver call. For as long as the call runs out of memory and the pager can release more
 * device frames, the call is made again. */
#define WITH_MEMORY_GIVEN_BACK(call)                                                           \
    ({                                                                                         \
        CUresult outcome = (call);                                                             \
        for (unsigned attempt = 0;                                                             \
             outcome == CUDA_ERROR_OUT_OF_MEMORY && unmanaged_give_back(attempt); attempt++) { \
            outcome = (call);                                                                  \
        }                                                                                      \
        outcome;                                                                               \
    })

/* Call this when the system refuses to pin more memory for the program. It unpins unused memory,
 * and returns whether there was any. It takes the lock itself. */
bool unmanaged_yield_host(void);

/* Makes a driver call that pins memory. If the call runs out of memory and some can be unpinned,
 * the call is made once more. */
#define WITH_HOST_MEMORY_YIELDED(call)                                                   \
    ({                                                                                   \
        CUresult outcome = (call);                                                       \
        outcome == CUDA_ERROR_OUT_OF_MEMORY &&unmanaged_yield_host() ? (call) : outcome; \
    })

#endif
