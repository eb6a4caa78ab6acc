/* Writing the report: at exit by any route, and now and then while the program runs. */
#ifndef MEMSHIM_SHIM_EXIT_H
#define MEMSHIM_SHIM_EXIT_H

void exit_arm(void);
/* Rewrites the report if it has grown stale. Call it without the lock. */
void exit_refresh_report(void);

/* The signal that arrived while its thread held the lock, or 0. That thread passes it to
 * exit_by_signal once it has let go. */
extern _Thread_local volatile int exit_deferred_signal __attribute__((tls_model("initial-exec")));
void exit_by_signal(int number);

#endif
