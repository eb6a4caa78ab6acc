/* For `memshim plan`: cross-checks a checkpoint's totals against each other, the files' headers and
 * the config. The totals are a safetensors index's total_parameters and total_size, or the size of
 * a pickled checkpoint. */
#ifndef MEMSHIM_TOOLS_MEMSHIM_PLAN_MODEL_TOTALS_H
#define MEMSHIM_TOOLS_MEMSHIM_PLAN_MODEL_TOTALS_H

#include "tools/memshim/plan/model/config.h"
#include "tools/memshim/plan/model/tally.h"
#include "tools/memshim/plan/model/weights.h"

/* For a model whose safetensors files are present. Their headers give the count, and this function
 * adds a note for each disagreement with the index. */
void totals_check(struct job *job, const struct totals *totals, const struct tally *tally);
/* For a model whose files are absent. Call it after config_count, if there is a config. It keeps or
 * replaces the job's parameter count, or guesses the count from the size, and notes disagreements.
 * For a quantised model it may also set `job->storage.bytes_each`. */
void totals_apply(struct job *job, const struct totals *totals, const struct config *config);

#endif
