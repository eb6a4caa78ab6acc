/* Ordinary device allocations. */
#ifndef SIMGPU_ALLOC_H
#define SIMGPU_ALLOC_H

#include "memory/space.h"

CUresult alloc_device(struct mapping **created, uint64_t size_bytes, enum mapping_kind kind,
                      int device);
/* Gives a pool's allocation back to it. */
void pool_free(struct mapping *mapping);

#endif
