/* Writing the report: at exit by any route, and now and then while the program runs. */
#ifndef MEMSHIM_SHIM_PROFILER_EXIT_H
#define MEMSHIM_SHIM_PROFILER_EXIT_H

#include <stdbool.h>

void exit_arm(void);
/* Rewrites the report if it has grown stale. Call it without the lock. */
void exit_refresh_report(void);

/* Makes the next refresh due at once. */
void exit_outdate_report(void);
/* MEMSHIM_REPORT's path; NULL if it is off, or before CUDA has started. */
const char *exit_report_path(void);
/* Call it without the lock. Sets errno on failure. */
bool exit_write_report(const char *path);

#endif
