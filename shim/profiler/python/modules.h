/* Walks PyTorch's modules for the census, under the terms of objects.h and tensors.h. */
#ifndef MEMSHIM_SHIM_PROFILER_PYTHON_MODULES_H
#define MEMSHIM_SHIM_PROFILER_PYTHON_MODULES_H

#include "core/profile/allocations/census.h"
#include "shim/profiler/python/objects.h"

/* Starts the census afresh, with a first walk that finds what each model of the roster holds. */
void modules_list(struct census *census);
/* The second walk counts the parameters, and tells the profile of them. Between the two, the caller
 * notes which models its optimizers train. */
void modules_count(void);
/* Whether the latest walk met the module, or the tensor at this address, and where. */
bool modules_find(const void *key, struct whereabouts *where);
/* Straight after the count, tells the profile of their gradients. Returns whether there are any. */
bool modules_count_gradients(void);
bool modules_is_empty(void *module);

#endif
