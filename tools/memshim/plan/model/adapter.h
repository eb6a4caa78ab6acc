/* Reads an adapter as peft or diffusers saves it, and finds the base model that it belongs to. */
#ifndef MEMSHIM_TOOLS_MEMSHIM_PLAN_MODEL_ADAPTER_H
#define MEMSHIM_TOOLS_MEMSHIM_PLAN_MODEL_ADAPTER_H

#include "tools/memshim/plan/job.h"
#include "tools/memshim/plan/model/paths.h"

/* Returns whether the path is a peft adapter's folder or one of its files. A folder that also holds
 * a whole model does not count as an adapter. */
bool adapter_is_at(const char *path);
/* Fills in the job's adapter, and its rank and targets where no flag gave them. Unless `base` is
 * NULL, it receives the base model that the adapter names. On failure, prints an error
 * and returns false. */
bool adapter_read(struct job *job, const char *path, struct path *base);

#endif
