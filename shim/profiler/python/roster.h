/* The *roster* is the list of the job's models, which are its outermost PyTorch modules. survey.c
 * adds the models that it sees on Python's stack, and modules.c walks them for the census
 * (core/profile/allocations/census.h). The rules of objects.h apply here too.
 *
 * A model joins the roster when it is called. A model also joins when it is copied or moved to the
 * GPU, since a model such as a moving average of the weights may never be called. A model has the
 * same index in the roster and in the census for as long as it lives. The roster holds only weak
 * references. */
#ifndef MEMSHIM_SHIM_PROFILER_PYTHON_ROSTER_H
#define MEMSHIM_SHIM_PROFILER_PYTHON_ROSTER_H

#include "core/profile/allocations/census.h"

/* Returns the module inside the wrappers of torch.compile and DistributedDataParallel. A module
 * that is not wrapped is returned as it is. */
void *roster_unwrap(void *module);

/* These three remove the models that have been destroyed, add a module that is being copied or
 * moved, and add a module that is being called. Each returns whether the roster changed in a way
 * that calls for a new census. */
bool roster_drop_dead(const struct census *census);
bool roster_add_uncalled(struct census *census, void *module);
bool roster_add_called(struct census *census, void *module);

/* Returns 1 + the module's index if the module is a model that has been called, and 0 otherwise. */
uint16_t roster_find_called(const struct census *census, void *module);
/* Returns the model at `index`, or NULL if the index is free or its model has been destroyed. */
void *roster_at(size_t index);
/* Fills `indexes` with the models' indexes in order of precedence, and returns their count. A
 * module or tensor that several models share is counted in the first of those models. */
size_t roster_order(const struct census *census, size_t indexes[CENSUS_MODELS]);
/* Names the model in the census after its class, unless the model already has a name. A second
 * model of the same class is named "Class #2". */
void roster_name(struct census *census, size_t index);

#endif
