#include "shim/hooks/requester.h"
#include "shim/cuda/context/thread.h"
#include "shim/lookup/links.h"

#include <string.h>

/* Returns whether the caller is a library whose allocations must be passed through to the driver
 * (safety rule 5, docs/architecture.md). NCCL shares its buffers, the internal buffers of cuBLAS
 * and cuDNN appear in no call's arguments, and a profiler may use its own memory unseen. These
 * libraries link the CUDA runtime statically, so the return address of a driver call lies in the
 * library itself. */
static bool keeps_its_own_memory(const void *caller) {
    static const char *const prefixes[] = {"libnccl", "libcublas", "libcudnn", "libnvshmem",
                                           "libcupti"};
    struct library library = links_library_of(caller);
    bool keeps = thread.call != NULL;
    for (size_t i = 0; i < COUNT(prefixes); i++) {
        keeps |= strncmp(library.name, prefixes[i], strlen(prefixes[i])) == 0;
    }
    return keeps;
}

struct requester requester_of(const void *caller) {
    if (process_mode() == MODE_OFF) {
        return (struct requester){0};
    }
    return (struct requester){.is_library = keeps_its_own_memory(caller),
                              .is_submitting = thread.submissions > 0};
}
