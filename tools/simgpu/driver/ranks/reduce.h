/* The arithmetic of NCCL's reductions, for exchange.c. In both functions, `message` gives the
 * element type and the size of the array. */
#ifndef SIMGPU_REDUCE_H
#define SIMGPU_REDUCE_H

#include "simgpu_ranks.h"

/* Combines each element of `into` with the corresponding element of `with`, or with the first
 * element of `with` if `is_scalar` is true. */
void reduce_combine(char *into, const char *with, bool is_scalar,
                    const struct simgpu_message *message, enum simgpu_combine combine);
/* Divides each element of `into` by the message's divisor. */
void reduce_divide(char *into, const struct simgpu_message *message);

#endif
