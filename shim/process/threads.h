/* Starts memshim's own background threads. Such a thread must not receive the program's signals,
 * and must not keep the process alive after the program's threads have ended. */
#ifndef MEMSHIM_SHIM_PROCESS_THREADS_H
#define MEMSHIM_SHIM_PROCESS_THREADS_H

#include <pthread.h>
#include <stdbool.h>

/* Starts a thread that runs `body(argument)` with every signal blocked, and stores its id in
 * `running`. Returns whether the thread started. Call this without the lock. */
bool threads_start(pthread_t *running, void *(*body)(void *), void *argument);
/* Returns whether all of the program's threads have ended, the main thread by pthread_exit. The
 * process exits only when its last thread ends, so each of memshim's long-lived threads checks this
 * every second, and ends when it is true. */
bool threads_are_all_ours(void);

#endif
