/* Cross-checks the totals in a safetensors index (total_parameters and total_size) against each
 * other, the files' headers and the config. */
#ifndef MEMSHIM_TOOLS_MEMSHIM_PLAN_MODEL_TOTALS_H
#define MEMSHIM_TOOLS_MEMSHIM_PLAN_MODEL_TOTALS_H

#include "tools/memshim/plan/model/config.h"
#include "tools/memshim/plan/model/tally.h"
#include "tools/memshim/plan/model/weights.h"

/* For a model whose safetensors files are present. Their headers give the count, and this function
 * adds a note for each disagreement with the index. */
void totals_check(struct job *job, const struct totals *totals, const struct tally *tally);
/* For a model whose files are absent. Uses the totals to refine config_count's result, if any. */
void totals_apply(struct job *job, const struct totals *totals, const struct config *config);

#endif
