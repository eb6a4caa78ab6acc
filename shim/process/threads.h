/* memshim's own threads, which must neither take the program's signals nor keep it alive. */
#ifndef MEMSHIM_SHIM_PROCESS_THREADS_H
#define MEMSHIM_SHIM_PROCESS_THREADS_H

#include <pthread.h>
#include <stdbool.h>

/* Call it without the lock. The new thread has every signal blocked. */
bool threads_start(pthread_t *running, void *(*body)(void *), void *argument);
/* Whether all of the program's threads have ended, its main thread by pthread_exit. The process
 * exits when its last thread ends, so a long-lived thread asks this every second, and then ends. */
bool threads_are_all_ours(void);

#endif
