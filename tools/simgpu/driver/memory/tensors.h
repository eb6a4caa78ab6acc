/* The framework's tensors, and which of their bytes have been written.
 *
 * Written bytes are stamped with the tensor's number in physical memory, and copies
 * carry stamps along. A tensor whose written bytes no longer show its stamp has lost
 * them, which is seen even when no contents are kept. */
#ifndef SIMGPU_TENSORS_H
#define SIMGPU_TENSORS_H

#include "memory/space.h"

struct tensor {
    uint64_t start;
    uint64_t end;
    uint64_t stamp;
    unsigned references;
    bool is_freed;
    struct ranges written;
};

/* A new reference to the tensor at `address`, or NULL. */
struct tensor *tensor_find(uint64_t address);
/* Both take NULL. */
void tensor_retain(struct tensor *tensor);
void tensor_release(struct tensor *tensor);

/* Faults if written bytes in the range were lost. If `fills`, the others become zeros. */
void tensor_read(struct toucher *toucher, struct tensor *tensor, uint64_t start, uint64_t end,
                 bool fills);
void tensor_wrote(struct toucher *toucher, struct tensor *tensor, uint64_t start, uint64_t end);

#endif
