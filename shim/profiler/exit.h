/* Decides when the JSON report is written. The report is written, and the summary printed, when the
 * program ends by exit, _exit, or an unhandled SIGTERM or SIGINT. The report is also rewritten
 * periodically, so that a job that crashes or is killed leaves a recent one. */
#ifndef MEMSHIM_SHIM_PROFILER_EXIT_H
#define MEMSHIM_SHIM_PROFILER_EXIT_H

#include <stdbool.h>

/* Fixes the report's path, installs the signal handlers, and enables the automatic reports. Call
 * this once, when CUDA starts. */
void exit_arm(void);
/* Rewrites the report and flushes the trace, if a periodic refresh is due. Call this without the
 * lock. */
void exit_refresh_report(void);

/* Makes the next call of exit_refresh_report write the report, however recent the last one is. */
void exit_outdate_report(void);
/* Returns the expanded path of MEMSHIM_REPORT, or NULL if the report is off or CUDA has not
 * started. */
const char *exit_report_path(void);
/* Writes the report to `path` now. Returns false and sets errno on failure. Call this without the
 * lock. */
bool exit_write_report(const char *path);

#endif
