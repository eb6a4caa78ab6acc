#ifndef MEMSHIM_SHIM_HOOKS_SHARING_H
#define MEMSHIM_SHIM_HOOKS_SHARING_H

#include "shim/process/process.h"

/* The buffer at an address, as the program is told and as is kept on the device if it registers
 * it. False if there is no memory there. Needs the lock. */
bool sharing_find_buffer(const struct allocation_facts *allocation, uint64_t address,
                         uint64_t *start, uint64_t *end);
/* A size for work whose extent is not known: all from the address on. */
#define REST_OF_ALLOCATION UINT64_MAX

/* Rule 5, for so many bytes or with 0 for the buffer. `ours` says whether the pager has them. */
CUresult sharing_pin(uint64_t address, uint64_t size_bytes, bool *ours);
/* Keeps a whole allocation on the device for its importers (shim/cuda/ipc/loans.h). Takes the lock.
 */
CUresult sharing_lend(const struct allocation_facts *allocation);

#endif
