/* Cross-checks the totals of an index against each other, the headers and the config. */
#ifndef MEMSHIM_TOOLS_MEMSHIM_PLAN_MODEL_TOTALS_H
#define MEMSHIM_TOOLS_MEMSHIM_PLAN_MODEL_TOTALS_H

#include "tools/memshim/plan/model/config.h"
#include "tools/memshim/plan/model/tally.h"
#include "tools/memshim/plan/model/weights.h"

/* Where the files are there, their headers count, and this notes what the index has wrong. */
void totals_check(struct job *job, const struct totals *totals, const struct tally *tally);
/* Where they are not, this improves on what config_count put in the job, if anything. */
void totals_apply(struct job *job, const struct totals *totals, const struct config *config);

#endif
