/* Publishes the job's status for `memshim top`. The status is a JSON *sample* on a *board* in
 * shared memory, as core/profile/report/sample.h describes. Call both functions without the
 * lock. */
#ifndef MEMSHIM_SHIM_PROFILER_BOARD_H
#define MEMSHIM_SHIM_PROFILER_BOARD_H

/* Creates the board. Call this once. If the board cannot be created, the job runs without one. */
void board_start(void);
/* Publishes a new sample if one is due, which is at most four times a second. Other calls are
 * cheap. */
void board_refresh(void);

#endif
