/* The framework's tensors, and which of their bytes have been written.
 *
 * Written bytes are stamped with the tensor's number in physical memory, and copies
 * carry stamps along. A tensor whose written bytes no longer show its stamp has lost
 * them, which is seen even when no contents are kept. A stamp also says whether the bytes
 * are made up: zeros in place of what a kernel would have computed. */
#ifndef SIMGPU_TENSORS_H
#define SIMGPU_TENSORS_H

#include "memory/space.h"

struct tensor {
    uint64_t start;
    uint64_t end;
    uint64_t number;
    uint64_t capture_id; /* of the capture that was open at its birth, or 0 */
    unsigned references;
    bool is_freed;
    struct ranges written;
};

/* A new reference to the tensor at `address`, or NULL. */
struct tensor *tensor_find(uint64_t address);
/* Both take NULL. */
void tensor_retain(struct tensor *tensor);
void tensor_release(struct tensor *tensor);

enum { STAMP_MADE_UP = 1 };

enum { SAW_MADE_UP = 1, SAW_UNWRITTEN = 2 };

/* Faults if written bytes in the range were lost. If `fills`, the others become made-up zeros.
 * Returns what it saw. */
unsigned tensor_read(struct toucher *toucher, struct tensor *tensor, uint64_t start, uint64_t end,
                     bool fills);

enum provenance { WAS_COMPUTED, WAS_MADE_UP, WAS_COPIED };

void tensor_wrote(struct toucher *toucher, struct tensor *tensor, uint64_t start, uint64_t end,
                  enum provenance provenance);
/* The program reads the store's bytes. Says, once, if they are made up. */
void tensor_warn_if_made_up(const struct store *store, uint64_t offset, uint64_t size_bytes);

#endif
