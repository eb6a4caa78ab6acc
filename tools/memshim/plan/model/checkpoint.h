/* Reads one model from its weights, its index and its config, whichever of them are there. */
#ifndef MEMSHIM_TOOLS_MEMSHIM_PLAN_MODEL_CHECKPOINT_H
#define MEMSHIM_TOOLS_MEMSHIM_PLAN_MODEL_CHECKPOINT_H

#include "tools/memshim/plan/model/tally.h"

/* `path` is a folder, a safetensors file, an index or a config. `tally` gets what the headers hold,
 * or zeros. A folder with nothing to count leaves the job without parameters, and is no error here.
 * On failure, prints an error and returns false. */
bool checkpoint_read(struct job *job, const char *path, struct tally *tally);

#endif
