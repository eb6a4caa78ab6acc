/* The thread that gives idle memory back once a second, even if the program has stopped calling the
 * driver. It starts with the first allocation that the pager serves. */
#ifndef MEMSHIM_SHIM_CUDA_MEMORY_DECAY_THREAD_H
#define MEMSHIM_SHIM_CUDA_MEMORY_DECAY_THREAD_H

/* Starts the thread unless it is running. Call it without the lock. */
void decay_thread_start(void);

#endif
