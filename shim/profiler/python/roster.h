/* The job's models, which are its outermost modules. The rules of objects.h apply here too.
 *
 * A model joins the roster when it is called. A model also joins when it is copied or moved to the
 * GPU, since a moving average of the weights may never be called. A model keeps its index in the
 * census for as long as it lives. The roster holds only weak references. */
#ifndef MEMSHIM_SHIM_PROFILER_PYTHON_ROSTER_H
#define MEMSHIM_SHIM_PROFILER_PYTHON_ROSTER_H

#include "core/profile/allocations/census.h"

/* Returns the module inside the wrappers of torch.compile and DistributedDataParallel. A module
 * that is not wrapped is returned as it is. */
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
