/* Memory that is passed through to the driver. It is counted, and charged to its device's
 * budget, but never moved. Every function but the last two needs the lock. */
#ifndef MEMSHIM_SHIM_CUDA_MEMORY_UNMANAGED_H
#define MEMSHIM_SHIM_CUDA_MEMORY_UNMANAGED_H

#include "shim/cuda/context/contexts.h"

/* A key is an address, or a number that cannot be one. `context` may be NULL. `reason` follows
 * "because" in what the user is told if there comes to be much of it. */
void unmanaged_add(uint64_t key, uint64_t size_bytes, int device, const struct context *context,
                   const char *reason);
void unmanaged_remove(uint64_t key);
void unmanaged_forget_context(const struct context *context);
/* An allocation node's memory stops counting if its graph is destroyed before it could ever run. */
void unmanaged_set_graph(uint64_t key, CUgraph graph);
void unmanaged_leave_graph(CUgraph graph, bool can_run);

/* The driver ran out of memory for itself: gives it some of ours. Call it with 0, 1, 2...
 * while it returns true and the call goes on failing. Takes the lock itself. */
bool unmanaged_give_back(unsigned attempt);

/* Evaluates a driver call, and again with more memory given back for as long as it runs out. */
#define WITH_MEMORY_GIVEN_BACK(call)                                                           \
    ({                                                                                         \
        CUresult outcome = (call);                                                             \
        for (unsigned attempt = 0;                                                             \
             outcome == CUDA_ERROR_OUT_OF_MEMORY && unmanaged_give_back(attempt); attempt++) { \
            outcome = (call);                                                                  \
        }                                                                                      \
        outcome;                                                                               \
    })

/* Call this when the system refuses to pin more memory for the program. It unpins idle memory, and
 * returns whether there was any. It takes the lock itself. */
bool unmanaged_yield_host(void);

/* Makes a driver call that pins memory. If the call runs out of memory and some can be unpinned,
 * the call is made once more. */
#define WITH_HOST_MEMORY_YIELDED(call)                                                   \
    ({                                                                                   \
        CUresult outcome = (call);                                                       \
        outcome == CUDA_ERROR_OUT_OF_MEMORY &&unmanaged_yield_host() ? (call) : outcome; \
    })

#endif
