/* Reads one model from its weights, its index and its config, whichever of them are there. */
#ifndef MEMSHIM_TOOLS_MEMSHIM_PLAN_MODEL_CHECKPOINT_H
#define MEMSHIM_TOOLS_MEMSHIM_PLAN_MODEL_CHECKPOINT_H

#include "tools/memshim/plan/model/tally.h"

/* Fills in the job's sizes from `path`, which is a folder, a safetensors file, an index or a
 * config. `tally` receives the counts from the safetensors headers, or zeros if there are none. A
 * folder with nothing to count is not an error, and leaves job->parameters at 0. On failure, prints
 * an error and returns false. */
bool checkpoint_read(struct job *job, const char *path, struct tally *tally);

#endif
