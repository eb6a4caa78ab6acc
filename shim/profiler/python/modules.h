/* Walks the torch.nn.Module tree of each model in the roster (roster.h), and counts the parameters
 * for the census (core/profile/allocations/census.h). survey.c is the only caller.
 *
 * A census takes two walks. The first measures each model and looks for its stack of repeated
 * layers. The second attributes each parameter to a module group and a layer. Call these functions
 * between tensors_begin and tensors_end (tensors.h), and follow the rules of objects.h. */
#ifndef MEMSHIM_SHIM_PROFILER_PYTHON_MODULES_H
#define MEMSHIM_SHIM_PROFILER_PYTHON_MODULES_H

#include "core/profile/allocations/census.h"
#include "shim/profiler/python/objects.h"

/* Restarts the census, and makes the first walk. */
void modules_list(struct census *census);
/* Makes the second walk, which counts the parameters and reports each one to the profile. Between
 * the two walks, the caller must record in the census which models the optimizers train. */
void modules_count(void);
/* Returns whether the latest walk visited `key`, which is a module object or a tensor's device
 * address. If so, stores its position in `where`. */
bool modules_find(const void *key, struct whereabouts *where);
/* Reports the gradients of the trained parameters to the profile, and returns whether there are
 * any. Call this directly after modules_count. */
bool modules_count_gradients(void);
/* Returns whether the module has neither submodules nor parameters. */
bool modules_is_empty(void *module);

#endif
