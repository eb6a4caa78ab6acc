/* The job's models, which are its outermost modules, under the terms of objects.h.
 *
 * A model is met when it is called. It is also met when it is copied or moved to the GPU, since a
 * moving average of the weights may never be called. It keeps its index among the census's models
 * for as long as it lives, and is not kept alive. */
#ifndef MEMSHIM_SHIM_PROFILER_PYTHON_ROSTER_H
#define MEMSHIM_SHIM_PROFILER_PYTHON_ROSTER_H

#include "core/profile/allocations/census.h"

/* The module inside the wrappers of torch.compile and DistributedDataParallel, or the module
 * itself. */
void *roster_unwrap(void *module);

/* Each returns whether a new census would differ. */
bool roster_drop_dead(const struct census *census);
bool roster_add_idle(struct census *census, void *module);
bool roster_add_called(struct census *census, void *module);

/* 1 + the index of a model that has been called, or 0. */
uint16_t roster_find_called(const struct census *census, void *module);
/* NULL if the index is free. */
void *roster_at(size_t index);
/* Lists the indexes in the order in which the models lay claim to modules and tensors that they
 * share. Returns how many there are. */
size_t roster_order(const struct census *census, size_t indexes[CENSUS_MODELS]);
/* Names the model by its class, unless it has a name. A second of one class is "Class #2". */
void roster_name(struct census *census, size_t index);

#endif
