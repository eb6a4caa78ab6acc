/* Walks PyTorch's modules for the census, under the terms of objects.h and tensors.h. */
#ifndef MEMSHIM_SHIM_PROFILER_PYTHON_MODULES_H
#define MEMSHIM_SHIM_PROFILER_PYTHON_MODULES_H

#include "core/profile/allocations/census.h"
#include "shim/profiler/python/objects.h"

/* Starts the census afresh from these outermost modules, and tells the profile of their parameters.
 */
void modules_count(struct census *census, const struct acquaintances *roots);
/* Whether that met the module, or the tensor at this address, and where. */
bool modules_find(const void *key, struct whereabouts *where);
/* Straight after the count, tells the profile of their gradients. Returns whether there are any. */
bool modules_count_gradients(void);
bool modules_is_empty(void *module);

#endif
