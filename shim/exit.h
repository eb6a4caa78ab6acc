/* Writing the report: at exit by any route, and now and then while the program runs. */
#ifndef MEMSHIM_SHIM_EXIT_H
#define MEMSHIM_SHIM_EXIT_H

void exit_arm(void);
/* Rewrites the report if it has grown stale. Call it without the lock. */
void exit_refresh_report(void);

#endif
