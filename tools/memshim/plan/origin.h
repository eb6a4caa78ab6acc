/* The part of the answer that says what was counted, and how far it can be trusted. */
#ifndef MEMSHIM_TOOLS_MEMSHIM_PLAN_ORIGIN_H
#define MEMSHIM_TOOLS_MEMSHIM_PLAN_ORIGIN_H

#include "core/profile/report/json.h"
#include "tools/memshim/plan/job.h"

/* Adds its fields to the object that is open. */
void origin_write(struct json *json, const struct job *job);
/* Prints a paragraph for each thing that there is to say, which may be none. */
void origin_print(const struct job *job);

#endif
