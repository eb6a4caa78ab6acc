/* memshim's own threads, which must neither take the program's signals nor keep it alive. */
#ifndef MEMSHIM_SHIM_PROCESS_THREADS_H
#define MEMSHIM_SHIM_PROCESS_THREADS_H

#include <pthread.h>
#include <stdbool.h>

/* Call it without the lock. The new thread has every signal blocked. */
bool threads_start(pthread_t *running, void *(*body)(void *), void *argument);
/* Returns whether all of the program's threads have ended, the main thread by pthread_exit. The
 * process exits only when its last thread ends, so each of memshim's long-lived threads checks this
 * every second, and ends when it is true. */
bool threads_are_all_ours(void);

#endif
