/* Finds the current user's processes that run under memshim, and reads their status for `memshim
 * top`.
 *
 * Each job publishes its latest *sample*, a JSON snapshot of its memory and speed, in a memfd
 * called the *board* (core/profile/report/sample.h). This module finds the boards by scanning
 * /proc/PID/fd. */
#ifndef MEMSHIM_TOOLS_MEMSHIM_TOP_JOBS_H
#define MEMSHIM_TOOLS_MEMSHIM_TOP_JOBS_H

#include <jansson.h>

/* Returns a new array with each job's sample, in order of pid. Adds the fields "command" and
 * "age_seconds" to each sample, and replaces "pid" with the job's pid in the caller's pid
 * namespace. */
json_t *jobs_sample(void);

#endif
