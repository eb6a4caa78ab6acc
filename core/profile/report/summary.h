/* Prints the short summaries that a user sees on stderr: one at exit, and one when memory runs
 * out. */
#ifndef MEMSHIM_CORE_PROFILE_REPORT_SUMMARY_H
#define MEMSHIM_CORE_PROFILE_REPORT_SUMMARY_H

#include "core/profile/analysis/run.h"

/* Prints the summary at exit. `path` is the report's file, or NULL if no report was written. */
void summary_say(const struct run *run, const char *path);
/* Prints why the latest allocation was refused, what held the memory, and any known remedy. */
void summary_say_shortage(const struct run *run);

#endif
