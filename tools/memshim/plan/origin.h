/* The part of `memshim plan`'s output that says where the sizes came from and how reliable they
 * are. It covers guessed counts, quantisation, a pipeline's components, an adapter and the job's
 * notes. */
#ifndef MEMSHIM_TOOLS_MEMSHIM_PLAN_ORIGIN_H
#define MEMSHIM_TOOLS_MEMSHIM_PLAN_ORIGIN_H

#include "core/profile/report/json.h"
#include "tools/memshim/plan/job.h"

/* Writes this information as fields of the JSON object that is currently open. */
void origin_write(struct json *json, const struct job *job);
/* Prints this information as text, with one paragraph for each item that applies. It may print
 * nothing. */
void origin_print(const struct job *job);

#endif
