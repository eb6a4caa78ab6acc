/* Reads a diffusers pipeline, whose model_index.json names a subfolder for each component. */
#ifndef MEMSHIM_TOOLS_MEMSHIM_PLAN_MODEL_PIPELINE_H
#define MEMSHIM_TOOLS_MEMSHIM_PLAN_MODEL_PIPELINE_H

#include "tools/memshim/plan/job.h"

#define PIPELINE_INDEX "model_index.json"

/* Sums the parameters of the components in the pipeline's folder, and fills in job->pipeline. On
 * failure, prints an error and returns false. */
bool pipeline_read(struct job *job, const char *folder);

#endif
