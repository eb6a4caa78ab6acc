/* The background thread that releases unused memory to the driver (core/pager/decay.c). It runs
 * once a second, so memory is released even if the program has stopped calling the driver. It also
 * fetches a job's pages back once the job fits again, and gives up the host memory that this rank
 * has claimed and does not use (host_frames_share). The thread starts with the first allocation
 * that the pager serves. */
#ifndef MEMSHIM_SHIM_CUDA_MEMORY_DECAY_THREAD_H
#define MEMSHIM_SHIM_CUDA_MEMORY_DECAY_THREAD_H

/* Starts the thread on the first call, and does nothing on later calls. Call it without the
 * lock. */
void decay_thread_start(void);

#endif
