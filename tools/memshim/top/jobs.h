/* Finds this user's running jobs, and reads their samples. */
#ifndef MEMSHIM_TOOLS_MEMSHIM_TOP_JOBS_H
#define MEMSHIM_TOOLS_MEMSHIM_TOP_JOBS_H

#include <jansson.h>

/* The samples in the order of their pids. Each gains "command" and "age_seconds", and has the pid
 * that it is seen by here. */
json_t *jobs_sample(void);

#endif
