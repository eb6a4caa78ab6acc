/* The thread that gives idle pinned memory back, even if the program has stopped calling the
 * driver. It exists only in a process that has pinned some. */
#ifndef MEMSHIM_SHIM_CUDA_KEEPER_H
#define MEMSHIM_SHIM_CUDA_KEEPER_H

/* Call it without the lock, as often as is handy. */
void keeper_start(void);

#endif
