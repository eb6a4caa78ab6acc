/* Keeps the job's sample up to date for `memshim top`. Call both without the lock. */
#ifndef MEMSHIM_SHIM_PROFILER_BOARD_H
#define MEMSHIM_SHIM_PROFILER_BOARD_H

/* Once. A job whose board cannot be made runs without one. */
void board_start(void);
/* As often as is handy; it seldom does anything. */
void board_refresh(void);

#endif
