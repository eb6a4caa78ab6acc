/* The arithmetic of reductions, on arrays of any type that NCCL reduces. */
#ifndef SIMGPU_REDUCE_H
#define SIMGPU_REDUCE_H

#include "simgpu_ranks.h"

/* Each element of `into` is combined with the next of `with`, or with its first if that
 * `is_scalar`. */
void reduce_combine(char *into, const char *with, bool is_scalar,
                    const struct simgpu_message *message, enum simgpu_combine combine);
void reduce_divide(char *into, const struct simgpu_message *message);

#endif
